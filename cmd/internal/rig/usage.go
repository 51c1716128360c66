package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Usage is what a node's process takes of the machine.
type Usage struct {
	// Resident and Peak are bytes of memory: now, and the most since the process began.
	Resident, Peak int64
	// CPU is its own time and the kernel's for it, in steps of 10 ms.
	CPU time.Duration
}

// Usage asks Linux, not the node, so that measuring gives the node no work.
func (n *Node) Usage() (u Usage, err error) {
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.Process().Pid))
	stat, statErr := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.Process().Pid))
	if err := errors.Join(statusErr, statErr); err != nil {
		return u, fmt.Errorf("measure %s: %w", n.Name, err)
	}
	for label, bytes := range map[string]*int64{"VmRSS:": &u.Resident, "VmHWM:": &u.Peak} {
		_, rest, _ := strings.Cut(string(status), label)
		if _, err := fmt.Sscan(rest, bytes); err != nil {
			return u, fmt.Errorf("measure %s: %s %w", n.Name, label, err)
		}
		*bytes <<= 10
	}
	// The program's name, in parentheses, may have spaces. The times are the 12th and 13th fields after it.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	u.CPU = (user + system) * 10 * time.Millisecond
	return u, err
}

// FolderBytes adds up the files below a folder, such as a node's Data. It may be in use.
func FolderBytes(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // what goes meanwhile counts for nothing
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
