package oracle

import "syscall"

// dieWithParent keeps a test that panics or times out from leaving a JVM behind.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
