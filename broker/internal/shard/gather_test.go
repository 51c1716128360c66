package shard

import (
	"testing"
	"time"
)

func TestThoseWhoWereJustAnsweredAreAwaitedForAsLongAsTheirCommitTook(t *testing.T) {
	began := time.Now()
	after := func(answered, waiting int, took time.Duration) *crowd {
		c := new(crowd)
		for i := range answered + waiting {
			if c.come(100); i < answered {
				c.board(100)
			}
		}
		c.release(began, began.Add(took))
		return c
	}
	c := after(5, 3, time.Millisecond)
	for back := range 5 {
		if !c.short() {
			t.Fatalf("no wait when %d of 5 are back", back)
		}
		c.come(100)
	}
	if c.short() || c.until.Sub(began) != 2*time.Millisecond {
		t.Errorf("when all are back: %+v", c)
	}
	if c := after(1, 1, time.Millisecond); c.short() {
		t.Error("two publishers are made to wait")
	}
	c = after(5, 0, time.Second)
	if c.come(entryBytes); c.short() || c.until.Sub(began) != time.Second+longestWait {
		t.Errorf("with a full entry, after a slow commit: %+v", c)
	}
}
