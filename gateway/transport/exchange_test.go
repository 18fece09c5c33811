package transport

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/lane"
)

func TestAPanicCostsOnlyItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer()
		s.opts.Logger = slog.New(slog.DiscardHandler)
		_, broken := s.connect(plainFrame)
		_, other := s.connect(plainFrame)
		broken.exchanges[0].Go(func() { panic("a bug") })
		synctest.Wait()
		if !errors.Is(broken.closed, lane.ErrPanic) || other.closed != nil {
			t.Fatalf("the connections were closed with %v and %v", broken.closed, other.closed)
		}
	})
}

// stuck is a handler that does not return from its second Serve until it is let go.
type stuck struct {
	holder
	letGo chan struct{}
}

func (s *stuck) Serve(x *Exchange) {
	s.holder.Serve(x)
	if len(s.exchanges) == 2 {
		<-s.letGo
	}
}

// The store's committer answers a Produce. If that served the next frame, this would deadlock.
func TestReplyDoesNotServeTheNextFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := newTestServer().connect("")
		h := &stuck{letGo: make(chan struct{})}
		c.handler = h
		c.consume([]byte(pipelinedFrame + plainFrame))
		h.exchanges[0].Reply(Reply{})
		synctest.Wait()
		if len(h.exchanges) != 2 {
			t.Errorf("%d frames were served", len(h.exchanges))
		}
		close(h.letGo)
	})
}

// postponer never finds that a frame's time has come.
type postponer struct{ holder }

func (*postponer) Serve(x *Exchange) { x.Postpone(time.Second) }

func TestAPostponedRequestGivesWayToThoseThatWait(t *testing.T) {
	checkGivesWay(t, func(c *Conn) { c.handler = new(postponer) })
}

func TestAMutedRequestGivesWayToThoseThatWait(t *testing.T) {
	checkGivesWay(t, func(c *Conn) { c.Mute(30 * time.Second) })
}

// checkGivesWay has a throttled connection hold memory that a larger holder waits for.
func checkGivesWay(t *testing.T, throttle func(*Conn)) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer()
		var closedConns []*Conn
		s.opts.OnClose = func(c *Conn, _ error) { closedConns = append(closedConns, c) }
		waiting, _ := s.connect(plainFrame)
		waiting.Reserve(testBudget*3/4, false)
		throttled, _ := s.connect("")
		throttle(throttled)
		throttled.consume(append(binary.BigEndian.AppendUint32(nil, testBudget/2), make([]byte, testBudget/2)...))
		s.conns = map[*Conn]struct{}{waiting: {}, throttled: {}}

		granted := make(chan bool, 1)
		go func() { granted <- waiting.Reserve(testBudget*7/8, true) }()
		for range 2 * graceTime / janitorInterval {
			time.Sleep(janitorInterval)
			synctest.Wait()
			s.sweep(time.Now())
		}
		if len(closedConns) != 1 || closedConns[0] != throttled {
			t.Errorf("%d connections were closed, and it should be the throttled one alone", len(closedConns))
			waiting.Abort(nil)
			throttled.Abort(nil)
		}
		if !<-granted {
			t.Error("the waiting request got no memory")
		}
	})
}
