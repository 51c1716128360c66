// Package jetstream runs NATS JetStream as a broker for the load generator, set up as
// its documentation advises: a stream in files, and durable pull consumers that acknowledge.
package jetstream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const startWithin = 30 * time.Second

// Build builds the server, in the version that this module names.
func Build(ctx context.Context, binary string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", binary, "github.com/nats-io/nats-server/v2")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build nats-server: %w\n%s", err, out)
	}
	return nil
}

// Cluster is one server or several, with one stream on all of them.
type Cluster struct {
	dir     string
	servers []*server
	// Publishers go straight to the stream's leader, and consumers to another server, if there is one.
	leader, follower string
}

type server struct {
	name, client, route string
	process             *exec.Cmd
}

// Start returns when the stream is there. Without syncAlways the servers sync every two minutes, as they do by default.
func Start(ctx context.Context, binary string, size int, syncAlways bool, ports *rig.Ports) (c *Cluster, err error) {
	c = new(Cluster)
	if c.dir, err = os.MkdirTemp("", "jetstream-"); err != nil {
		return nil, err
	}
	if err := c.start(ctx, binary, size, syncAlways, ports); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, binary string, size int, syncAlways bool, ports *rig.Ports) error {
	for i := range size {
		client, clientErr := ports.Next()
		route, routeErr := ports.Next()
		if err := errors.Join(clientErr, routeErr); err != nil {
			return err
		}
		c.servers = append(c.servers, &server{name: "n" + strconv.Itoa(i+1), client: client, route: route})
	}
	for _, s := range c.servers {
		path := filepath.Join(c.dir, s.name+".conf")
		if err := os.WriteFile(path, []byte(c.configuration(s, syncAlways)), 0o600); err != nil {
			return err
		}
		process := exec.Command(binary, "--config", path)
		process.Env = append([]string{"GOGC=400"}, os.Environ()...) // since Belfry gives its collector more room too
		process.SysProcAttr = rig.DieWithParent()
		if err := process.Start(); err != nil {
			return err
		}
		s.process = process
	}
	ctx, cancel := context.WithTimeout(ctx, startWithin)
	defer cancel()
	for {
		err := c.makeStream(ctx)
		if err == nil || retry.Wait(ctx, 50*time.Millisecond) != nil {
			return err
		}
	}
}

func (c *Cluster) configuration(s *server, syncAlways bool) string {
	interval, routes := "", ""
	if syncAlways {
		interval = ", sync_interval: always"
	}
	text := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream { store_dir: %q%s }\n", s.name, s.client, filepath.Join(c.dir, s.name), interval)
	if len(c.servers) == 1 {
		return text
	}
	for _, other := range c.servers {
		routes += fmt.Sprintf("%q\n", "nats://"+other.route)
	}
	return text + fmt.Sprintf("cluster { name: lab, listen: %q, routes: [\n%s] }\n", s.route, routes)
}

func (c *Cluster) makeStream(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // a cluster with no leader yet does not answer
	defer cancel()
	js, err := connect(c.servers[0].client)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	stream, err := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{Name: subject, Subjects: []string{subject}, Storage: jetstream.FileStorage, Replicas: len(c.servers)})
	if err != nil {
		return err
	}
	c.leader, c.follower = c.servers[0].client, c.servers[0].client
	for _, s := range c.servers {
		if cluster := stream.CachedInfo().Cluster; cluster != nil && cluster.Leader == s.name {
			c.leader = s.client
		} else {
			c.follower = s.client
		}
	}
	return nil
}

// Close kills the servers, and deletes their data.
func (c *Cluster) Close() error {
	for _, s := range c.servers {
		if s.process != nil {
			_, _ = s.process.Process.Kill(), s.process.Wait() // which reports the signal
		}
	}
	return os.RemoveAll(c.dir)
}
