package main

import (
	"bufio"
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
	in    *bufio.Reader
	reply []byte
}

const longestWorkload = 10 * time.Minute

func dial(addr string) (*wire, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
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
	w.reply = slices.Grow(w.reply[:0], size)[:size]
	_, err = io.ReadFull(w.in, w.reply)
	return w.reply[4:], err
}

func (w *wire) read(resp kmsg.UnsafeReadFrom) error {
	frame, err := w.readFrame()
	if err != nil {
		return err
	}
	return resp.UnsafeReadFrom(frame[4:])
}
