package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/sdk"
)

// streamAbove is the size from which a file goes as a stream unasked. It is half of what a broker takes in one request by default.
const streamAbove = 8 << 20

func (p *pub) streams(name string) bool {
	info, err := os.Stat(name)
	return p.stream || name != "-" && err == nil && info.Size() > streamAbove && p.key == ""
}

// sendStream gives up when nothing has been taken for the timeout, but for no less than a failover and a slow receiver may need.
func (p *pub) sendStream(cmd *cobra.Command, name string) error {
	ctx, giveUp := context.WithCancelCause(cmd.Context())
	defer giveUp(nil)
	flushing, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	if err := p.publisher.Flush(flushing); err != nil {
		return err
	}
	var content io.Reader
	s, total := sdk.Stream{Topic: p.topic, Properties: p.properties}, ""
	if name == "-" {
		content = interruptible(ctx, cmd.InOrStdin())
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > 0 {
			total = " of " + roundSize(info.Size())
		}
		content, s.Name = file, strings.ToValidUTF8(filepath.Base(name), "_")
	}
	patience := p.timeout
	if !cmd.Flags().Changed("timeout") {
		patience = 2 * time.Minute
	}
	stalled := time.AfterFunc(patience, func() { giveUp(fmt.Errorf("the broker has taken nothing within the --timeout of %v", patience)) })
	defer stalled.Stop()
	var progress progressLine
	var sent int64
	defer progress.during(cmd.ErrOrStderr())()
	err := p.client.SendStream(ctx, s, readerFunc(func(buffer []byte) (int, error) {
		stalled.Stop() // since the input may take its time
		defer stalled.Reset(patience)
		n, err := content.Read(buffer)
		progress.set("Sent %s%s", roundSize(sent), total)
		sent += int64(n)
		return n, err
	}))
	if err != nil && cmd.Context().Err() == nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", context.Cause(ctx), err)
	}
	return err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }

// saving returns a handler that keeps streams in a folder, and has show print a line for each and for every other message.
func saving(dir string, show sdk.Handler) (sdk.Handler, error) {
	return sdk.Spool{Dir: filepath.Join(dir, ".unfinished"), Others: show, Handle: func(ctx context.Context, s sdk.Stream, path string) error {
		name := strings.TrimLeft(printable(filepath.Base(strings.ReplaceAll(s.Name, `\`, "/"))), "./")
		target := filepath.Join(dir, cmp.Or(fmt.Sprintf("%.60s", name), "stream"))
		for n, first := 2, target; ; n++ {
			if _, err := os.Lstat(target); err != nil {
				break
			}
			target = fmt.Sprintf("%s.%d", first, n)
		}
		if err := os.Rename(path, target); err != nil {
			return err
		}
		m := sdk.Text(s.Topic, target)
		m.Properties = s.Properties
		_ = show(ctx, m) // which ends the command if it fails
		return nil
	}}.Handler()
}
