package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/backup"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE --data FOLDER",
		Short: "Make a node's data folder from a backup",
		Long: `Make an empty folder the data folder of a node that has all that a backup holds, under the
same addresses. FILE is - for standard input. This needs no broker: start "belfry serve" on
the folder afterwards, and let empty nodes join it if you want more than one.

A damaged file changes nothing. If a restore is interrupted, run it again.`,
		Example: `  belfry restore monday.belfry --data /var/lib/belfry
  belfry restore monday.belfry --check`,
		Args: oneArgument("a backup's file", "belfry restore monday.belfry --data /var/lib/belfry"),
	}
	target, flags := backup.Target{Settings: map[string]string{}}, cmd.Flags()
	flags.StringVar(&target.Dir, "data", "", "`folder` to restore into, which is empty or not there")
	flags.Func("set", "`NAME=VALUE`: a setting to take the place of the backup's, such as message-lifetime=unlimited", func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if target.Settings[name] = value; !ok {
			return errors.New("write NAME=VALUE")
		}
		return nil
	})
	check, show := flags.Bool("check", false, "only check the file, and say what it holds"), addBackupReport(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *check != (target.Dir == "") {
			return exitError{exitUsage, errors.New("give either --data, with the folder to restore into, or --check")}
		}
		from, err := openBackup(cmd, args[0], show)
		if err != nil {
			return err
		}
		defer from.close()
		if *check {
			return from.check(cmd)
		}
		return from.restore(cmd, target)
	}
	return cmd
}

// backupFile is a backup that is being read.
type backupFile struct {
	io.Reader
	name  string
	close func()
	// size is 0 for a pipe, which can be read only once.
	size int64
	show *backupReport
}

func openBackup(cmd *cobra.Command, path string, show *backupReport) (*backupFile, error) {
	if path == "-" {
		return &backupFile{Reader: cmd.InOrStdin(), name: "standard input", close: func() {}, show: show}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &backupFile{Reader: file, name: path, close: func() { _ = file.Close() }, show: show}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		f.size = info.Size()
	}
	return f, nil
}

func (f *backupFile) fromStart() io.Reader {
	if file, ok := f.Reader.(io.ReaderAt); ok && f.size > 0 {
		return io.NewSectionReader(file, 0, f.size)
	}
	return f.Reader
}

func (f *backupFile) verify(cmd *cobra.Command) (backup.Summary, error) {
	tell, done := f.show.progress("Checking", f.size)
	defer done()
	summary, err := backup.Verify(cmd.Context(), f.fromStart(), tell)
	if err != nil {
		err = fmt.Errorf("%s: %w", f.name, err)
	}
	return summary, err
}

func (f *backupFile) check(cmd *cobra.Command) error {
	summary, err := f.verify(cmd)
	if err != nil {
		return err
	}
	return f.show.summary(cmd.OutOrStdout(), "That is a sound backup of", summary)
}

func (f *backupFile) restore(cmd *cobra.Command, target backup.Target) error {
	if err := target.Check(); err != nil {
		return err
	}
	if f.size > 0 {
		if _, err := f.verify(cmd); err != nil {
			return err
		}
	}
	tell, done := f.show.progress("Restoring", f.size)
	summary, err := target.Restore(cmd.Context(), f.fromStart(), tell)
	if done(); err != nil {
		return fmt.Errorf("nothing was restored from %s: %w", f.name, err)
	}
	for _, warning := range summary.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
	}
	return f.show.summary(cmd.OutOrStdout(), "Restored", summary, "Make sure that the former nodes have stopped, and then: belfry serve --data "+target.Dir)
}
