// Package collector paces Go's garbage collector for a program through which many messages pass.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Go lets the heap grow by its live size between collections. A small one would be collected sixty
// times a second for the messages that pass through, and a large one would take twice the memory.
const extraRoom, ampleRoom = 96 << 20, 112 << 20

// growthPercent is the GOGC for a live heap of so many bytes.
func growthPercent(live uint64) int {
	live = max(live, 4<<20) // Go's own least
	return int(100 * min(live+extraRoom, max(ampleRoom, live/2)) / live)
}

// Pace sets it anew after each collection, unless the operator has chosen one.
func Pace() { begin() }

var begin = sync.OnceFunc(func() {
	runtime.GC() // Only after a first one does Go collect every two minutes, without which an idle heap would fill its room.
	if os.Getenv("GOGC") == "" {
		followHeap(struct{}{})
	}
})

func followHeap(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growthPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), followHeap, struct{}{})
}
