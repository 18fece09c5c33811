package orphan

import (
	"os/exec"
	"syscall"
)

// Prevent has the kernel kill cmd when this process ends.
func Prevent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
