package options

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

const maxFileBytes = 1 << 20

var hints = []yamlfile.Hint{
	{Line: regexp.MustCompile(`\[[0-9a-fA-F]*:[^\]]*\]:\d`), Say: `put an address that begins with "[" in quotes`},
	{Line: regexp.MustCompile(`"[^"]*\\`), Say: "put a path with backslashes in single quotes"},
}

// ReadFile returns the entries of a YAML file, whose keys are the names of flags.
func ReadFile(flags *pflag.FlagSet, path string) (Entries, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	document, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	return parseFile(flags, path, document)
}

// parseFile reports each key that is wrong, and returns the entries of the others.
func parseFile(flags *pflag.FlagSet, path string, document []byte) (entries Entries, err error) {
	_, root, err := yamlfile.Parse(document, maxFileBytes, hints...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	byKey, keys := map[string]*pflag.Flag{}, []string(nil)
	flags.VisitAll(func(f *pflag.Flag) { byKey[keyOf(f)], keys = f, append(keys, keyOf(f)) })
	var top yamlfile.Reader
	pairs := top.Pairs(root, "the file")
	if top.Err != nil {
		return nil, fmt.Errorf("%s: %w", path, top.Err)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	for _, p := range pairs {
		r := reader{flag: byKey[p.Name], source: File, folder: folder, where: func(line int) string { return fmt.Sprintf("%s: line %d", path, line) }}
		if r.flag == nil {
			r.unknown(p, keys)
		} else {
			r.value(p.Value)
		}
		if r.Err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", path, r.Err))
		} else {
			entries = append(entries, r.entries...)
		}
	}
	return entries, err
}
