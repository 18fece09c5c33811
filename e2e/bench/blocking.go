package main

import (
	"errors"
	"net"
	"syscall"
	"unsafe"
)

// blockingConn waits in the kernel, as a C client would. Go's scheduler is kept
// out of it, since going to sleep and waking costs that several system calls.
type blockingConn struct {
	net.Conn
	fd uintptr
}

func dialBlocking(addr string) (*wire, error) {
	w, err := dial(addr, nil)
	if err != nil {
		return nil, err
	}
	raw, err := w.Conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	var setUp error
	err = raw.Control(func(fd uintptr) {
		timeout := syscall.NsecToTimeval(longestWorkload.Nanoseconds())
		w.Conn = blockingConn{w.Conn, fd}
		setUp = errors.Join(syscall.SetNonblock(int(fd), false), syscall.SetsockoptTimeval(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, &timeout))
	})
	w.in.Reset(w.Conn)
	return w, errors.Join(err, setUp)
}

func (c blockingConn) Read(p []byte) (int, error)  { return c.call(syscall.SYS_READ, p) }
func (c blockingConn) Write(p []byte) (int, error) { return c.call(syscall.SYS_WRITE, p) }

func (c blockingConn) call(trap uintptr, p []byte) (int, error) {
	for {
		switch n, _, errno := syscall.RawSyscall(trap, c.fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p))); {
		case errno == syscall.EINTR:
		case errno != 0:
			return 0, errno
		case n == 0:
			return 0, net.ErrClosed
		default:
			return int(n), nil
		}
	}
}
