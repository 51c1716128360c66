package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Source returns the folder of Belfry's main module.
func Source(ctx context.Context) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/belfry-mq/belfry").Output()
	if err != nil {
		return "", fmt.Errorf("find Belfry's source: run this inside a clone (%w)", err)
	}
	return strings.TrimSpace(string(root)), nil
}

// Build builds a program, such as ./cmd/belfry. It works in the main module, so
// that the binary has its versions of everything.
func Build(ctx context.Context, program, binary string, flags ...string) (err error) {
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, flags, []string{program})...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if cmd.Dir, err = Source(ctx); err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", program, err, out)
	}
	return nil
}
