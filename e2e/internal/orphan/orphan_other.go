//go:build !linux

package orphan

import "os/exec"

// Prevent has no equivalent outside Linux.
func Prevent(*exec.Cmd) {}
