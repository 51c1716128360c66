package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/backup"
	"github.com/belfry-mq/belfry/broker/rest"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running overlay into one file",
		Long: `Copy all that an overlay holds into FILE, or to standard output if that is -, while it goes on
serving. Any node will do. The file appears only once it is whole and checked.

It has every waiting message and the accounts' secrets, and is not encrypted.`,
		Example: `  belfry backup monday.belfry
  belfry backup - | age -r "$KEY" > monday.belfry.age`,
		Args: oneArgument("the file to write", "belfry backup monday.belfry"),
	}
	root, force, show := addRoot(cmd), cmd.Flags().Bool("force", false, "replace FILE if it is there"), addBackupReport(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		url, err := root()
		if err != nil {
			return err
		}
		var summary backup.Summary
		download := func(to io.Writer) (err error) {
			tell, done := show.progress("Backing up", 0)
			defer done()
			summary, err = downloadBackup(cmd.Context(), url, to, tell)
			return err
		}
		out := cmd.OutOrStdout()
		switch {
		case args[0] != "-":
			err = writeWhole(args[0], *force, download)
		case onTerminal(out):
			err = errors.New("a backup is no text: send it to a file or a pipe")
		default:
			err, out = download(out), cmd.ErrOrStderr()
		}
		if err != nil {
			return err
		}
		return show.summary(out, "Backed up", summary)
	}
	return cmd
}

// downloadBackup checks a backup as it passes.
func downloadBackup(ctx context.Context, url string, to io.Writer, tell func(backup.Progress)) (backup.Summary, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/api/v1/backup", nil)
	if err != nil {
		return backup.Summary{}, err
	}
	response, err := rest.Do(request)
	if err != nil {
		return backup.Summary{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return backup.Summary{}, rest.ProblemIn(response)
	}
	summary, err := backup.Verify(ctx, io.TeeReader(response.Body, to), tell)
	if errors.Is(err, backup.ErrTruncated) {
		err = errors.New("the node has hung up before the end of the backup: see its log")
	}
	return summary, err
}

// writeWhole makes a file that only its owner can read, and that is there only if write has succeeded.
func writeWhole(path string, replace bool, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is there already, and is no plain file: name a new one, or - for standard output", path)
	} else if err == nil && !replace {
		return fmt.Errorf("%s is there already: name another file, or add --force to replace it", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".part-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name()) // which is gone if all has gone well
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
