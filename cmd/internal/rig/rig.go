// Package rig runs an overlay of real processes on loopback, and checks numbered
// messages on their way through it.
package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// Ports hands out loopback addresses that are free.
type Ports struct {
	first int
	used  atomic.Int32
}

// PortsFrom begins at a port. Zero picks one below those that the system hands
// out, so that nobody takes a node's port while it is down.
func PortsFrom(first int) *Ports {
	if first == 0 {
		first = 12000 + os.Getpid()%20*portRange
	}
	return &Ports{first: first}
}

const portRange = 1000

// Next returns a HOST:PORT.
func (p *Ports) Next() (string, error) {
	for range portRange {
		address := "127.0.0.1:" + strconv.Itoa(p.first+int(p.used.Add(1)-1)%portRange)
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("none of the %d ports from %d on is free", portRange, p.first)
}

// Rig is one cluster, in a temporary folder.
type Rig struct {
	Nodes []*Node
	Dir   string
}

// Node is one of its processes.
type Node struct {
	Name, URL string
	// Log is the path of the file that it writes to, and Data that of its folder.
	Log, Data string

	command []string

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{}
}

// Start starts so many nodes of a binary, and returns when they have settled.
func Start(ctx context.Context, binary string, size int, ports *Ports, flags ...string) (r *Rig, err error) {
	r = new(Rig)
	if r.Dir, err = os.MkdirTemp("", "belfry-"); err != nil {
		return nil, err
	}
	if err = r.start(ctx, append([]string{binary, "serve"}, flags...), size, ports); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Rig) start(ctx context.Context, shared []string, size int, ports *Ports) error {
	token, addresses := filepath.Join(r.Dir, "token"), make([]string, 2*size)
	err := os.WriteFile(token, []byte(rand.Text()), 0o600)
	for i := 0; i < len(addresses) && err == nil; i++ {
		addresses[i], err = ports.Next()
	}
	if err != nil {
		return err
	}
	shared = append(shared, "--cluster", "local", "--token-file", token, "--expect", strconv.Itoa(size))
	for _, address := range addresses[size:] {
		shared = append(shared, "--join", address)
	}
	for i := range size {
		name := "n" + strconv.Itoa(i+1)
		n := &Node{Name: name, URL: "http://" + addresses[i], Log: filepath.Join(r.Dir, name+".log"), Data: filepath.Join(r.Dir, name)}
		n.command = slices.Concat(shared, []string{"--node", name, "--listen", addresses[i], "--peer-listen", addresses[size+i], "--data", n.Data})
		if err := n.Start(); err != nil {
			return err
		}
		r.Nodes = append(r.Nodes, n)
	}
	return r.Settle(ctx)
}

// URLs returns those of the nodes.
func (r *Rig) URLs() (urls []string) {
	for _, n := range r.Nodes {
		urls = append(urls, n.URL)
	}
	return urls
}

// Close kills the nodes, and deletes their data.
func (r *Rig) Close() error {
	for _, n := range r.Nodes {
		n.Kill()
	}
	return os.RemoveAll(r.Dir)
}

// Start starts a node that is not running.
func (n *Node) Start() error {
	log, err := os.OpenFile(n.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(n.command[0], n.command[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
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

// Kill is kill -9, and returns when the process is gone.
func (n *Node) Kill() {
	_ = n.Process().Kill() // it fails only if it has ended already
	<-n.Exited()
}
