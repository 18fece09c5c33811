package transport

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

const testBudget = 1 << 20

// holder keeps its exchanges unanswered.
type holder struct {
	recorder
	exchanges []*Exchange
	closed    error
}

func (h *holder) Serve(x *Exchange) { h.exchanges = append(h.exchanges, x) }

func newTestServer() *Server {
	s := &Server{opts: Options{MemoryBytes: testBudget, OnClose: func(c *Conn, why error) { c.handler.(*holder).closed = why }}}
	s.budget.free, s.budget.maxUnplanned = testBudget, testBudget/2
	return s
}

// connect returns a connection without a socket, which has received some bytes.
func (s *Server) connect(received string) (*Conn, *holder) {
	h := new(holder)
	c := &Conn{server: s, handler: h, fd: -1, inputStopped: make(chan struct{}), progressed: true}
	c.consume([]byte(received))
	return c, h
}

const plainFrame, pipelinedFrame = "\x00\x00\x00\x01x", "\x00\x00\x00\x01\x00"

func TestLargeRepliesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer()
		first, h := s.connect(plainFrame)
		second, _ := s.connect(plainFrame)
		third, _ := s.connect(plainFrame)
		if !first.Reserve(2*testBudget, false) || second.Reserve(testBudget/2, false) || !second.Reserve(100, false) {
			t.Fatal("one reply may overdraw, and then only small ones may follow")
		}
		granted := make(chan bool, 2)
		for _, c := range []*Conn{second, third} {
			go func() { granted <- c.Reserve(testBudget/2, true) }()
		}
		synctest.Wait()
		third.Abort(nil)
		if <-granted {
			t.Error("a closed connection was given memory")
		}
		h.exchanges[0].Reply(Reply{})
		if !<-granted {
			t.Error("the waiting reply got no memory")
		}
	})
}

func TestUnplannedMemoryIsBounded(t *testing.T) {
	s := newTestServer()
	var holders []*holder
	for i := range 4 {
		_, h := s.connect(pipelinedFrame)
		holders = append(holders, h)
		if fits := h.exchanges[0].Charge(testBudget / 3); fits != (i < 2) || !fits && !errors.Is(h.closed, ErrPressure) {
			t.Errorf("charge %d gave %v, and closed with %v", i, fits, h.closed)
		}
	}
	for _, h := range holders {
		h.exchanges[0].Reply(Reply{})
	}
	if s.MemoryInUse() != 0 || s.budget.unplanned != 0 {
		t.Errorf("%d bytes are still in use", s.MemoryInUse())
	}
}

func TestDecodingIsNotChargedForAClaim(t *testing.T) {
	s := newTestServer()
	s.connect("\x00\x10\x00\x00x" + string(make([]byte, 1000)))
	if s.MemoryInUse() != 0 {
		t.Errorf("1,000 bytes of a frame hold %d", s.MemoryInUse())
	}
}

func TestPendingBytesAreBounded(t *testing.T) {
	s := newTestServer()
	for i := range 3 {
		c, h := s.connect("")
		c.mu.Lock()
		c.keepPendingLocked(make([]byte, testBudget/4))
		c.advanceAndUnlock()
		if (h.closed != nil) != (i == 2) {
			t.Errorf("connection %d closed with %v", i, h.closed)
		}
	}
}

func TestOnlyStalledClientsCostAnyoneTheirConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer()
		s.opts.StallTimeout, s.conns = time.Hour, map[*Conn]struct{}{}
		waiter, waiting := s.connect(plainFrame)
		waiter.Reserve(testBudget/2, false)
		uploader, uploading := s.connect("\x00\x80\x00\x00" + string(make([]byte, strideBytes)))
		s.conns[waiter], s.conns[uploader] = struct{}{}, struct{}{}
		go waiter.Reserve(testBudget*3/4, true)
		pass := func() {
			time.Sleep(graceTime + time.Second)
			s.sweep(time.Now())
		}
		for range 3 {
			uploader.consume(make([]byte, strideBytes))
			pass()
			if waiting.closed != nil || uploading.closed != nil {
				t.Fatalf("closed with %v and %v while the upload went on", waiting.closed, uploading.closed)
			}
		}
		pass()
		if !errors.Is(uploading.closed, ErrPressure) || waiting.closed != nil {
			t.Errorf("closed with %v and %v once it had stalled", waiting.closed, uploading.closed)
		}
		uploader.dropIncoming()
	})
}
