package rig

import (
	"os"
	"syscall"
)

// DieWithParent leaves no node behind, even if the rig's own process is killed.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// PeakOf returns the most memory that a process has had, in bytes.
func PeakOf(ended *os.ProcessState) int64 { return ended.SysUsage().(*syscall.Rusage).Maxrss << 10 }
