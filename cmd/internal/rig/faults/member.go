package faults

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/faulty"
)

// member is a node that several faults can strike at once. It is well again when the last is undone.
type member struct {
	*rig.Node

	mu sync.Mutex
	// These count the faults that keep it down, keep it paused, and excuse it for ending by itself.
	stopped, paused, doomed int
	afflictions             []*affliction
}

type affliction func(*faulty.Conditions)

type undo func() error

func (m *member) String() string { return m.Name }

// atOnce does something to several members at the same time.
func atOnce(members []*member, do func(*member) (undo, error)) (undo, error) {
	undos, errs := make([]undo, len(members)), make([]error, len(members))
	var doing sync.WaitGroup
	for i, m := range members {
		doing.Go(func() { undos[i], errs[i] = do(m) })
	}
	doing.Wait()
	return func() (err error) {
		for _, undo := range undos {
			err = errors.Join(err, undo())
		}
		return err
	}, errors.Join(errs...)
}

const stopWithin = 10 * time.Second

// stop sends a deadly signal, and returns when the process is gone.
func (m *member) stop(signal os.Signal) (undo, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var err error
	if m.stopped == 0 && m.doomed == 0 && !m.Running() {
		err = fmt.Errorf("%s has stopped by itself", m.Name)
	}
	m.stopped++
	m.Signal(signal)
	m.Signal(syscall.SIGCONT)
	select {
	case <-m.Exited():
	case <-time.After(stopWithin): // as one that has only just started may ignore the signal
		m.Kill()
	}
	return m.restart, err
}

func (m *member) restart() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped--; m.stopped > 0 {
		return nil
	}
	err := m.Start()
	if m.paused > 0 {
		m.Signal(syscall.SIGSTOP)
	}
	return err
}

func (m *member) pause() undo {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.paused++
	m.Signal(syscall.SIGSTOP)
	return func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.paused--; m.paused == 0 {
			m.Signal(syscall.SIGCONT)
		}
		return nil
	}
}

// doom lets the node end by itself, until it is reprieved.
func (m *member) doom() (reprieve func()) {
	add := func(n int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.doomed += n
	}
	add(1)
	return func() { add(-1) }
}

func (m *member) afflict(a affliction) (undo, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.afflictions = append(m.afflictions, &a)
	return func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.afflictions = slices.DeleteFunc(m.afflictions, func(other *affliction) bool { return other == &a })
		return m.impose()
	}, m.impose()
}

func (m *member) impose() error {
	var c faulty.Conditions
	for _, a := range m.afflictions {
		(*a)(&c)
	}
	return c.Impose(m.Data)
}
