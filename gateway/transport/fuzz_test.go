package transport

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"
)

const fuzzFrameLimit = 8 << 20

// recorder keeps each frame, and answers with nothing.
type recorder struct{ frames [][]byte }

func (*recorder) Close() {}

func (*recorder) Admit(size int, head []byte) (bool, *Reply) {
	if size > fuzzFrameLimit {
		return false, &Reply{Close: errors.New("too large")}
	}
	return len(head) > 0 && head[0] == 0, nil
}

func (r *recorder) Serve(x *Exchange) {
	r.frames = append(r.frames, slices.Clone(x.Frame))
	x.Reply(Reply{})
}

// FuzzFraming checks that a stream gives the same frames however it is cut into
// reads, and that all of its memory comes back.
func FuzzFraming(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x02ab\x00\x00\x00\x05\x00bcde\xff\xff\xff\xffabc"), []byte{0, 2, 200})
	f.Add(append([]byte{0, 0, 8, 0}, bytes.Repeat([]byte{1}, 2100)...), []byte{90})
	f.Fuzz(func(t *testing.T, stream, cuts []byte) {
		var want [][]byte
		for rest := stream; len(rest) >= prefixBytes; {
			end := prefixBytes + int(binary.BigEndian.Uint32(rest))
			if end > min(len(rest), prefixBytes+fuzzFrameLimit) {
				break
			}
			want, rest = append(want, rest[prefixBytes:end]), rest[end:]
		}

		s, handler := &Server{opts: Options{MemoryBytes: 1 << 30, OnClose: func(*Conn, error) {}}}, new(recorder)
		s.budget.free = s.opts.MemoryBytes
		c := &Conn{server: s, handler: handler, fd: -1, inputStopped: make(chan struct{})}
		for i := 0; len(stream) > 0; i++ {
			n := len(stream)
			if len(cuts) > 0 {
				n = min(n, 1+int(cuts[i%len(cuts)]))
			}
			if rest := c.consume(stream[:n]); len(rest) > 0 {
				t.Fatalf("%d bytes had to wait on an idle server", len(rest))
			}
			stream = stream[n:]
		}
		c.dropIncoming()
		if !slices.EqualFunc(handler.frames, want, bytes.Equal) {
			t.Fatalf("got the frames %q, want %q", handler.frames, want)
		}
		if c.held != 0 || s.MemoryInUse() != 0 {
			t.Fatalf("the connection still holds %d bytes, and the server %d", c.held, s.MemoryInUse())
		}
	})
}
