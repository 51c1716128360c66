// Node is "belfry serve" in a faulty world. It needs the flag --data.
package main

import (
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/cmd/internal/cli"
	"github.com/belfry-mq/belfry/cmd/internal/rig/faulty"
	"github.com/belfry-mq/belfry/store"
)

func main() {
	world := faulty.NewWorld(os.Args[slices.Index(os.Args, "--data")+1])
	cut := make(chan os.Signal, 1)
	signal.Notify(cut, faulty.PowerCut)
	go func() {
		<-cut
		world.Disk.CutPower()
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}()
	env := broker.Env{Disk: store.Disk{FS: world.Disk}, Dial: world.Dial, Now: world.Now}
	os.Exit(cli.Main(os.Args[1:], env, os.Stdin, os.Stdout, world.Log(os.Stderr)))
}
