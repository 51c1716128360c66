package rig

import (
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
)

// Node is one of a rig's processes.
type Node struct {
	Name, Cluster, URL, PeerAddress string
	// Log is the path of the file that it writes to, and Data that of its folder.
	Log, Data string

	command, joining []string
	client           *http.Client // nil without TLS

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{}
}

// Start starts a node that is not running.
func (n *Node) Start() error {
	log, err := os.OpenFile(n.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(n.command[0], slices.Concat(n.command[1:], n.joining)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, DieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // its log says why
	}()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.process, n.exited = cmd.Process, exited
	return nil
}

// Process returns the node's latest.
func (n *Node) Process() *os.Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

// Exited is closed when that process has ended.
func (n *Node) Exited() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.exited
}

// Running reports whether it has been started, and has not ended.
func (n *Node) Running() bool {
	select {
	case <-n.Exited():
		return false
	default:
		return n.Process() != nil
	}
}

// Signal does nothing to a node that is not running.
func (n *Node) Signal(signal os.Signal) {
	if n.Running() {
		_ = n.Process().Signal(signal) // it fails only if it has just ended
	}
}

// Kill is kill -9, and returns when the process is gone.
func (n *Node) Kill() {
	if n.Signal(os.Kill); n.Running() {
		<-n.Exited()
	}
}
