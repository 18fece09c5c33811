//go:build !linux

package oracle

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
