package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestTheCollectorFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Pace()
	settlesWithin := func(least, most uint64) {
		t.Helper()
		waittest.For(t, "the collector's pace", func() bool {
			runtime.GC()
			pace := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(pace)
			return least <= pace[0].Value.Uint64() && pace[0].Value.Uint64() <= most
		})
	}
	untouched := make([]byte, 1<<30)
	settlesWithin(50, 50)
	runtime.KeepAlive(untouched)
	settlesWithin(200, 2500)
}
