package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
)

type bigfileResult struct {
	MiB     int     `json:"mib"`
	Intact  bool    `json:"intact"`
	Seconds float64 `json:"seconds"`
	// PeakRSSMiB is the most of any process, and ClientRSSMiB that of the sender or the receiver.
	PeakRSSMiB   int `json:"peak_rss_mib"`
	ClientRSSMiB int `json:"client_rss_mib"`
}

func bigfileCommand() *cobra.Command {
	var mib int
	cmd := command("bigfile", "Send a large file from one cluster to another, and kill the sender's node on the way", belfry,
		func(ctx context.Context, l lab) (any, error) {
			if l.quick {
				mib = 64
			}
			return bigfile(ctx, l, mib)
		})
	cmd.Flags().IntVar(&mib, "mib", 2048, "size of the file, which is random and cannot be compressed")
	return cmd
}

func bigfile(ctx context.Context, l lab, mib int) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute+time.Duration(mib)*time.Second)
	defer cancel()
	r, err := rig.StartOverlay(ctx, l.binary, []rig.Cluster{{Name: "east", Size: 3}, {Name: "west", Size: 1}}, rig.PortsFrom(0))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	memory := watchMemory(ctx, r)
	defer memory()
	from, to, dir := r.Nodes[0], r.Nodes[len(r.Nodes)-1], filepath.Join(filepath.Dir(l.binary), "received")
	client := func(n *rig.Node, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, l.binary, append(args, "--url", n.URL)...)
		cmd.SysProcAttr = rig.DieWithParent()
		return cmd
	}
	receiver, sender := client(to, "sub", "big", "--save", dir, "--count", "1"), client(from, "pub", "big", "--stream", "--file", "-")
	said, err := receiver.StderrPipe()
	if err = cmp.Or(err, receiver.Start()); err != nil {
		return nil, err
	}
	if line, _ := bufio.NewReader(said).ReadString('\n'); !strings.HasPrefix(line, "Subscribed") {
		return nil, fmt.Errorf("the receiver says %q", line)
	}
	go func() { _, _ = io.Copy(os.Stderr, said) }()

	sent, random, began := sha256.New(), rand.NewChaCha8([32]byte{}), time.Now()
	third := int64(mib) << 20 / 3
	killing := onRead(func() {
		progress("killing %s", from.Name)
		from.Kill()
	})
	sender.Stdin = io.TeeReader(io.MultiReader(io.LimitReader(random, third), killing, io.LimitReader(random, int64(mib)<<20-third)), sent)
	sender.Stderr = os.Stderr
	if err := sender.Run(); err != nil {
		return nil, fmt.Errorf("the sender: %w", err)
	} else if err := receiver.Wait(); err != nil {
		return nil, fmt.Errorf("the receiver: %w", err)
	}
	result := &bigfileResult{MiB: mib, Seconds: seconds(time.Since(began))}
	result.ClientRSSMiB = int(max(rig.PeakOf(sender.ProcessState), rig.PeakOf(receiver.ProcessState)) >> 20)
	result.PeakRSSMiB = max(memory(), result.ClientRSSMiB)
	file, err := os.Open(filepath.Join(dir, "stream"))
	if err != nil {
		return result, err
	}
	defer file.Close()
	received := sha256.New()
	_, err = io.Copy(received, file)
	if result.Intact = bytes.Equal(sent.Sum(nil), received.Sum(nil)); !result.Intact {
		err = errors.Join(err, errors.New("the file is not what was sent"))
	}
	return result, err
}

// onRead is an empty reader that does something.
type onRead func()

func (f onRead) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}
