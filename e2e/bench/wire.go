package main

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// wire is a bare Kafka connection for requests without tagged fields. The load
// shares the cores with the server, so it encodes each request only once.
type wire struct {
	net.Conn
	in *bufio.Reader
	// frame is the last one read, with its length.
	frame []byte
}

const longestWorkload = 10 * time.Minute

// dial takes a nil config for a plain connection.
func dial(addr string, config *tls.Config) (*wire, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	if config != nil {
		conn = tls.Client(conn, config)
	}
	return &wire{Conn: conn, in: bufio.NewReader(conn)}, conn.SetDeadline(time.Now().Add(longestWorkload))
}

// readFrame returns bytes that the next read overwrites.
func (w *wire) readFrame() ([]byte, error) {
	prefix, err := w.in.Peek(4)
	if err != nil {
		return nil, err
	}
	size := 4 + int(binary.BigEndian.Uint32(prefix))
	w.frame = slices.Grow(w.frame[:0], size)[:size]
	_, err = io.ReadFull(w.in, w.frame)
	return w.frame[4:], err
}

func (w *wire) read(resp kmsg.UnsafeReadFrom) error {
	frame, err := w.readFrame()
	if err != nil {
		return err
	}
	return resp.UnsafeReadFrom(frame[4:])
}

// relay sends a frame, and returns a copy of the one that answers it.
func (w *wire) relay(frame []byte) ([]byte, error) {
	if _, err := w.Write(frame); err != nil {
		return nil, err
	}
	_, err := w.readFrame()
	return slices.Clone(w.frame), err
}
