// Package faulty is a world for a node in which the disk, the network and the
// clock go wrong on request. The program in the folder node is Belfry in that world.
package faulty

import (
	"encoding/json"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// PowerCut is the signal at which a node loses what it has not synced, and dies.
const PowerCut = syscall.SIGUSR1

// Conditions say what is wrong. The zero value is a sound world.
type Conditions struct {
	ClockAhead time.Duration

	// Nothing gets to the peer addresses in Mute, and nothing comes from those in Deaf.
	// Bytes are held up until that ends, as TCP has it, unless Reset breaks the connection.
	Mute, Deaf []string
	Reset      bool

	// FreeBytes, unless 0, is what the disk says that it has left.
	FreeBytes uint64
	SyncDelay time.Duration
	// DiskError, unless 0, is the result of every write and sync.
	DiskError syscall.Errno
	// HaltAt, unless empty, holds up whatever logs a line with this text, until it changes.
	HaltAt string
}

// The conditions are in a file beside the data folder, so that they outlast the process.
const (
	fileSuffix = ".conditions"
	readEvery  = 20 * time.Millisecond
)

// InForceWithin is how soon a node heeds new conditions, unless it is starved.
const InForceWithin = 5 * readEvery

// Impose puts the conditions in force for the node that has a data folder.
func (c Conditions) Impose(data string) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err := os.WriteFile(data+fileSuffix+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(data+fileSuffix+".new", data+fileSuffix)
}

// World is the node's end. It lasts as long as the process.
type World struct {
	Disk       *Disk
	data       string
	conditions atomic.Pointer[Conditions]
}

// NewWorld returns that of the node that has a data folder.
func NewWorld(data string) *World {
	w := &World{data: data}
	w.Disk = newDisk(w.conditions.Load)
	w.read(data)
	go func() {
		for range time.Tick(readEvery) {
			w.read(data)
		}
	}()
	return w
}

func (w *World) read(data string) {
	c := new(Conditions)
	if text, err := os.ReadFile(data + fileSuffix); err == nil { // or there have been none
		_ = json.Unmarshal(text, c)
	}
	w.conditions.Store(c)
}

// Now is the node's clock.
func (w *World) Now() time.Time { return time.Now().Add(w.conditions.Load().ClockAhead) }
