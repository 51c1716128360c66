package main

import (
	"context"
	"syscall"
	"time"
)

// scaleIdle measures a node that nobody uses, and then sees that it works.
func scaleIdle(ctx context.Context, r *scaleRun) error {
	n, err := r.start(ctx)
	if err != nil {
		return err
	}
	r.atMost("ready_s", seconds(n.ReadyAfter), 1)
	length := 150 * time.Second // beyond a collection, which Go makes every two minutes
	if r.quick {
		length = time.Second
	}
	idle, err := leaveAlone(ctx, n, length)
	if err != nil {
		return err
	}
	r.atMost("peak_mib", mebibytes(idle.Peak), 60)
	r.atMost("cpu_percent", idle.percentOfCore(), 2)
	if err := n.Restart(ctx, syscall.SIGTERM); err != nil {
		return err
	}
	r.atMost("restart_s", seconds(n.ReadyAfter), 1)
	_, err = fullLoad(ctx, n, "idle", r.spell(2*time.Second))
	return err
}
