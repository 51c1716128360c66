package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belfry-mq/belfry/broker/backup"
)

// backupReport is what "backup" and "restore" say of their work.
type backupReport struct {
	cmd           *cobra.Command
	asJSON, quiet bool
}

func addBackupReport(cmd *cobra.Command) *backupReport {
	r := &backupReport{cmd: cmd}
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "print the result as JSON")
	cmd.Flags().BoolVarP(&r.quiet, "quiet", "q", false, "show no progress")
	return r
}

func onTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress rewrites one line on a terminal, and elsewhere adds one now and then. Size is 0 if it is not known.
func (r *backupReport) progress(doing string, size int64) (tell func(backup.Progress), done func()) {
	w, every, format, last := r.cmd.ErrOrStderr(), 5*time.Second, "%s\n", ""
	if r.quiet {
		w = io.Discard
	}
	if onTerminal(w) {
		const erase = "\r\x1b[K"
		every, format, last = 100*time.Millisecond, erase+"%s", erase
	}
	var shown time.Time
	return func(p backup.Progress) {
		if p.Shard == 0 || time.Since(shown) < every {
			return
		}
		line := fmt.Sprintf("%s: shard %d of %d, %s", doing, p.Shard, p.Shards, roundSize(p.Bytes))
		if shown = time.Now(); size > 0 {
			line += " of " + roundSize(size)
		}
		fmt.Fprintf(w, format, line)
	}, func() { fmt.Fprint(w, last) }
}

func roundSize(bytes int64) string {
	size, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

func (r *backupReport) summary(w io.Writer, done string, s backup.Summary, advice ...string) error {
	if r.asJSON {
		return json.NewEncoder(w).Encode(s)
	}
	lines := []string{
		fmt.Sprintf("%s the overlay %s as it was at %s (%s).", done, printable(s.Overlay), s.TakenAt.Format(time.RFC3339), roundSize(s.Bytes)),
		"  Clusters          " + printable(strings.Join(s.Clusters, ", ")),
		fmt.Sprint("  Subscriptions     ", s.Subscriptions),
		fmt.Sprint("  PullPoints        ", s.PullPoints),
		fmt.Sprint("  Registrations     ", s.Registrations),
		fmt.Sprint("  Waiting messages  ", s.Messages),
	}
	_, err := fmt.Fprintln(w, strings.Join(append(lines, advice...), "\n"))
	return err
}
