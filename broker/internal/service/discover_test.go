package service

import (
	"fmt"
	"testing"
)

func BenchmarkXPathOverTenThousand(b *testing.B) {
	var d directory
	for n := range 10_000 {
		d.putInstance(&Instance{
			Id: fmt.Sprint("h.", n), Service: "bar", Attributes: map[string]string{"price": "1"},
			Description: fmt.Appendf(nil, `<menu><name>Bar %d</name><softdrinks><name>tonic</name><price>0.50</price></softdrinks>`+
				`<softdrinks><name>cola</name><price>%d</price></softdrinks><pizza size="large"><price>9</price></pizza></menu>`, n, 1+n%100),
		})
	}
	matches, err := Query{Filter: "/menu/softdrinks[price > 1.80 and price < 3] and $price < 7"}.compile()
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		found := 0
		for _, e := range d.instances("bar") {
			if ok, _ := matches(e); ok {
				found++
			}
		}
		if found != 100 {
			b.Fatal(found)
		}
	}
}
