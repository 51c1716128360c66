package rig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
)

// Lone is a node as a newcomer starts it: with no name, no token and no peer port.
type Lone struct {
	*Node
	// ReadyAfter is how long its latest process took until /readyz said 200.
	ReadyAfter time.Duration
}

// StartLone starts one in a temporary folder, and returns when it is ready.
func StartLone(ctx context.Context, binary string, ports *Ports, flags ...string) (*Lone, error) {
	return startLone(ctx, binary, ports, flags, func(*Lone) error { return nil })
}

func startLone(ctx context.Context, binary string, ports *Ports, flags []string, prepare func(*Lone) error) (*Lone, error) {
	address, err := ports.Next()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "belfry-")
	if err != nil {
		return nil, err
	}
	n := &Lone{Node: &Node{Name: "lone", URL: "http://" + address, Log: filepath.Join(dir, "log"), Data: filepath.Join(dir, "data")}}
	n.command = append([]string{binary, "serve", "--listen", address, "--data", n.Data}, flags...)
	if err = prepare(n); err == nil {
		err = n.startReady(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// Restart ends the process with a signal, starts another, and returns when that is ready.
func (n *Lone) Restart(ctx context.Context, signal os.Signal) error {
	n.Signal(signal)
	select {
	case <-n.Exited():
		return n.startReady(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Lone) startReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleWithin)
	defer cancel()
	began := time.Now()
	if err := n.Start(); err != nil {
		return err
	}
	for !n.ready(ctx) {
		if err := errors.Join(n.stopped(), retry.Wait(ctx, 5*time.Millisecond)); err != nil {
			return fmt.Errorf("wait for /readyz: %w", err)
		}
	}
	n.ReadyAfter = time.Since(began)
	return nil
}

func (n *Lone) ready(ctx context.Context) bool {
	response, err := n.get(ctx, "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// Close kills the node, and deletes its data.
func (n *Lone) Close() error {
	n.Kill()
	return os.RemoveAll(filepath.Dir(n.Data))
}
