// Belfry is a WS-Notification broker that loses nothing it has acknowledged.
package main

import (
	"os"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], broker.Env{}, os.Stdin, os.Stdout, os.Stderr)) }
