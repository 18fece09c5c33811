package transport

import (
	"encoding/binary"

	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/internal/lane"
)

const (
	prefixBytes = 4
	// growth is how far a frame's buffer may run ahead of the bytes received.
	growth = 8
	// decodeWeight is what a byte costs once decoded, outside pipelined frames,
	// whose bytes are records and stay as they are. It is due with the last byte.
	decodeWeight = 16
	// exchangeBytes is the cost of an exchange apart from its frame.
	exchangeBytes = 512
	// directBytes is the room from which a frame is read into place.
	directBytes = 16 << 10
	// strideBytes of a frame count as progress, so a fast upload is never a stall.
	strideBytes = 1 << 20
	// scratchBytes is what a detached connection reads at once otherwise.
	scratchBytes = 4 << 10
)

// incoming is the frame that is arriving. It belongs to the connection's reader.
type incoming struct {
	head    [prefixBytes + HeadBytes]byte
	headLen int
	x       *Exchange // Nil until the head is admitted.
	size    int
	strides int // How many of them it has made.
	// largest is the largest frame yet received. A client that has sent one that
	// size is believed when it claims another.
	largest int
	// wants is the grant that x is waiting for, if any.
	wants int64
	// pending holds what had been read when the reader had to stop.
	pending []byte
}

// received counts the bytes of the admitted frame, which start out in head.
func (in *incoming) received() int { return max(len(in.x.Frame), in.headLen-prefixBytes) }

// consume takes received bytes, and returns those that have to wait for the
// connection's backlog to shrink or, if in.wants is set, for the budget.
func (c *Conn) consume(data []byte) (rest []byte) {
	in := &c.in
	for len(data) > 0 {
		select {
		case <-c.inputStopped:
			c.dropIncoming()
			return nil
		default:
		}
		if in.x == nil {
			if in.headLen == 0 && c.backlogged() {
				return data
			}
			data = c.readHead(data)
			if in.x == nil {
				continue
			}
		}
		n := min(len(data), in.size-in.received())
		if !c.makeRoom(n) {
			return data
		}
		in.x.Frame, data = append(in.x.Frame, data[:n]...), data[n:]
		c.deliverIfWhole()
	}
	return nil
}

func (c *Conn) backlogged() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting := int64(0)
	for _, x := range c.inbox {
		waiting += x.cost
	}
	return waiting >= freeBytes || c.held >= maxHeldBytes || len(c.serving) >= maxExchanges
}

// readHead gathers the length prefix and the bytes that the handler judges by.
func (c *Conn) readHead(data []byte) (rest []byte) {
	in := &c.in
	fill := func(length int) bool {
		n := copy(in.head[min(in.headLen, length):length], data)
		in.headLen, data = in.headLen+n, data[n:]
		return in.headLen >= length
	}
	if !fill(prefixBytes) {
		return nil
	}
	in.size = int(binary.BigEndian.Uint32(in.head[:]))
	if !fill(prefixBytes + min(in.size, HeadBytes)) {
		return nil
	}
	var pipelined bool
	var refusal *Reply
	lane.Do(c.server.opts.Logger, func() {
		pipelined, refusal = c.handler.Admit(in.size, in.head[prefixBytes:in.headLen])
	}, func(err error) { refusal = &Reply{Close: err} })
	if refusal == nil {
		in.x = &Exchange{conn: c, pipelined: pipelined}
		return data
	}
	c.mu.Lock()
	defer c.advanceAndUnlock()
	if c.state == open {
		c.inbox = append(c.inbox, &Exchange{conn: c, answered: true, reply: *refusal})
		c.enterLocked(refusing)
		c.pumpLocked()
	}
	return nil
}

// makeRoom grows the frame to take n more bytes, unless that needs budget that
// is not there. Memory follows the bytes received, not the size claimed.
func (c *Conn) makeRoom(n int) bool {
	in, x := &c.in, c.in.x
	have := in.received()
	fits, decodes := x.Frame != nil && have+n <= cap(x.Frame), !x.pipelined && have+n == in.size
	if fits && !decodes {
		return true
	}
	room := max(cap(x.Frame), min(in.size, max(growth*(have+n), 2*in.largest)))
	cost := int64(exchangeBytes + buffers.Capacity(room))
	if decodes {
		cost += int64(decodeWeight * in.size)
	}

	c.mu.Lock()
	granted := x.raiseLocked(cost)
	c.progressed = c.progressed || c.arriving == 0 // The frame's time starts now.
	c.arriving = in.size
	c.mu.Unlock()
	in.wants = 0
	if !granted {
		in.wants = cost
		return false
	}
	if x.Frame == nil {
		x.Frame = append(buffers.Get(room), in.head[prefixBytes:in.headLen]...)
	} else {
		x.Frame = buffers.Grow(x.Frame, room-have)
	}
	return true
}

// directRoom returns the frame's unfilled part, if it is worth reading into.
func (c *Conn) directRoom() []byte {
	if x := c.in.x; x != nil && x.pipelined {
		if room := x.Frame[len(x.Frame):min(cap(x.Frame), c.in.size)]; len(room) >= directBytes {
			return room
		}
	}
	return nil
}

// filled accounts for n bytes read into directRoom.
func (c *Conn) filled(n int) {
	c.in.x.Frame = c.in.x.Frame[:len(c.in.x.Frame)+n]
	c.deliverIfWhole()
}

func (c *Conn) deliverIfWhole() {
	in, x := &c.in, c.in.x
	if len(x.Frame) < in.size {
		if strides := len(x.Frame) / strideBytes; strides > in.strides {
			c.mu.Lock()
			defer c.mu.Unlock()
			in.strides, c.progressed = strides, true
		}
		return
	}
	in.x, in.headLen, in.strides, in.largest = nil, 0, 0, max(in.largest, in.size)
	c.mu.Lock()
	defer c.advanceAndUnlock()
	c.arriving, c.progressed = 0, true
	if c.state != open {
		x.retireLocked()
		return
	}
	c.inbox = append(c.inbox, x)
	c.pumpLocked()
}

func (c *Conn) dropIncoming() {
	if x := c.in.x; x != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		x.retireLocked()
		c.in.x, c.in.wants = nil, 0
	}
}

// midFrame acknowledges a bare length prefix at once. A client that writes it
// apart from the body, with Nagle's algorithm on, waits for that.
func (c *Conn) midFrame() {
	if c.in.headLen > 0 && c.in.x == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.fd >= 0 {
			quickAck(c.fd)
		}
	}
}

// readDetached is the reader of a connection that has left its event loop.
func (c *Conn) readDetached() {
	defer c.endInput()
	scratch := make([]byte, scratchBytes)
	data := c.in.pending
	for {
		for data = c.consume(data); len(data) > 0 || c.in.wants > 0; data = c.consume(data) {
			if c.in.wants == 0 {
				select {
				case <-c.wake:
				case <-c.inputStopped:
				}
				continue
			}
			c.mu.Lock()
			c.in.x.awaitLocked(c.in.wants)
			c.mu.Unlock()
			// The head alone may have been all of the frame.
			if c.makeRoom(min(len(data), c.in.size-c.in.received())) {
				c.deliverIfWhole()
			} else {
				c.dropIncoming()
			}
		}
		c.dropPending()
		c.midFrame()
		if room := c.directRoom(); room != nil {
			n, err := c.stream.Read(room)
			c.filled(n)
			if err != nil {
				return
			}
			continue
		}
		n, err := c.stream.Read(scratch)
		data = scratch[:n]
		if n == 0 && err != nil {
			return
		}
	}
}

// endInput is the reader's last act. A client may have closed only its own
// half, so what it has sent is still served.
func (c *Conn) endInput() {
	c.dropIncoming()
	c.dropPending()
	c.mu.Lock()
	defer c.advanceAndUnlock()
	c.reader, c.progressed = readerFinished, true
	c.reportInputEndLocked()
}

// InputEnded returns a channel that is closed once no more requests will be read, because
// the client has hung up or the connection is ending. Those under way are still answered.
func (c *Conn) InputEnded() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inputEnded == nil {
		c.inputEnded = make(chan struct{})
	}
	ended := c.inputEnded
	c.reportInputEndLocked()
	return ended
}

func (c *Conn) reportInputEndLocked() {
	if c.inputEnded != nil && (c.state > open || c.reader == readerFinished) {
		close(c.inputEnded)
		c.inputEnded = nil
	}
}
