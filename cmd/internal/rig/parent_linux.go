package rig

import "syscall"

// dieWithParent leaves no node behind, even if the rig's own process is killed.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
