//go:build !linux

package rig

import "syscall"

// DieWithParent can do nothing here.
func DieWithParent() *syscall.SysProcAttr { return nil }
