package broker

import "testing"

func TestDroppingOneOfTwoReplicasOfAHomeLeavesTheOther(t *testing.T) {
	var h shards
	staying := &replica{name: "o-2"}
	h.add(staying)
	h.add(&replica{name: "o-2"})()
	if all := h.all(); len(all) != 1 || all[0] != staying {
		t.Errorf("left are %v", all)
	}
}
