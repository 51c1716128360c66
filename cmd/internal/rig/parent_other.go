//go:build !linux

package rig

import (
	"os"
	"syscall"
)

// DieWithParent can do nothing here.
func DieWithParent() *syscall.SysProcAttr { return nil }

// PeakOf knows nothing here.
func PeakOf(*os.ProcessState) int64 { return 0 }
