package rig

import "syscall"

// DieWithParent leaves no node behind, even if the rig's own process is killed.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
