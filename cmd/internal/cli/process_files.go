package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
)

// processFiles reads a process, and the files that go with it.
type processFiles struct {
	cmd *cobra.Command
	// sla is the name of that file, if there is one.
	sla string
}

func newProcessFiles(cmd *cobra.Command) *processFiles {
	f := &processFiles{cmd: cmd}
	cmd.Flags().StringVar(&f.sla, "sla", "", "`file` with the process's goal and pins (default FILE.sla.yaml, if there is one)")
	return f
}

// read takes the name of a process's file, and perhaps that of its settings.
func (f *processFiles) read(args []string) (*workflow.Upload, *workflow.Source, error) {
	if slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(args[0]))) {
		return nil, nil, exitError{exitUsage, fmt.Errorf("%s is no process: name the .bpel file first", args[0])}
	}
	dir, stem := filepath.Dir(args[0]), strings.TrimSuffix(args[0], filepath.Ext(args[0]))
	upload, err := workflow.Gather(filepath.Base(args[0]), func(path string) ([]byte, error) {
		return readInput(dir+string(filepath.Separator)+filepath.FromSlash(path), nil)
	})
	if err != nil {
		return nil, nil, err
	}
	settings, err := f.beside(append(args, "")[1], stem, upload.Configure)
	if err != nil {
		return nil, nil, err
	}
	f.sla, err = f.beside(f.sla, stem+".sla", func(file []byte) (err error) {
		upload.SLA, err = sla.Decode(file)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	source, err := workflow.Read(upload)
	if wrong, ok := errors.AsType[workflow.SettingsError](err); ok && settings != "" {
		if err = fmt.Errorf("%s: %w", settings, wrong.Cause); strings.Contains(settings, ".sla.") {
			err = fmt.Errorf("%w; an SLA goes after --sla", err)
		}
	}
	return upload, source, err
}

// beside gives take the file that is named, or else the YAML file with a stem if there is one. It returns which.
func (f *processFiles) beside(named, stem string, take func([]byte) error) (string, error) {
	candidates := []string{named}
	if named == "" {
		candidates = []string{stem + ".yaml", stem + ".yml"}
	}
	for _, name := range candidates {
		file, err := readInput(name, f.cmd.InOrStdin())
		if errors.Is(err, fs.ErrNotExist) && named == "" {
			continue
		} else if err != nil {
			return "", err
		} else if err := take(file); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		return name, nil
	}
	return "", nil
}
