//go:build !linux

package transport

// quickAck has no equivalent outside Linux.
func quickAck(int) {}
