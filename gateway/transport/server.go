package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2"

	"github.com/sluice/sluice/internal/lane"
)

// Why the server closes a connection of its own accord.
var (
	ErrTooMany  = errors.New("too many connections")
	ErrIdle     = errors.New("idle for too long")
	ErrStalled  = errors.New("the client stalled")
	ErrPressure = errors.New("its memory was needed for other clients")
	// ErrOutOfFiles is an ErrTooMany.
	ErrOutOfFiles = fmt.Errorf("%w for the limit on open files", ErrTooMany)
)

// Options are all required, but for OutOfFiles.
type Options struct {
	MaxConnections int
	// OutOfFiles reports whether to turn a new connection away below MaxConnections.
	OutOfFiles func() bool
	// MemoryBytes bounds the requests and unsent replies of all connections,
	// beyond a small allowance for each.
	MemoryBytes int64
	// IdleTimeout is each connection's to begin with.
	IdleTimeout time.Duration
	// StallTimeout is how long a frame may take to arrive or to be read, plus a
	// second for each 32 KiB of it.
	StallTimeout time.Duration
	// OnClose is told why a connection is closed, unless its client or a
	// shutdown did it. It must not block, or call the connection.
	OnClose func(c *Conn, why error)
	Logger  *slog.Logger
}

// Server runs the connections of any number of listeners.
type Server struct {
	opts   Options
	loops  *gnet.Client
	budget budget
	// pendingBytes counts what event loops had read for connections that then had to wait.
	pendingBytes atomic.Int64

	stop      chan struct{}
	janitor   sync.WaitGroup
	accepting sync.WaitGroup
	live      sync.WaitGroup
	enrollMu  sync.Mutex // gnet's choice of loop is not safe for concurrent use.

	mu        sync.Mutex
	listeners []net.Listener
	conns     map[*Conn]struct{}
}

// Start starts the event loops.
func Start(opts Options) (*Server, error) {
	// Half of the cores leaves the others to the disk's and the engine's goroutines.
	loops, err := gnet.NewClient(new(events), gnet.WithNumEventLoop(min(max(runtime.GOMAXPROCS(0)/2, 1), 16)),
		gnet.WithTCPNoDelay(gnet.TCPNoDelay), gnet.WithLogger(gnetLogger{}))
	if err == nil {
		err = loops.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the event loops: %w", err)
	}
	s := &Server{opts: opts, loops: loops, stop: make(chan struct{}), conns: map[*Conn]struct{}{}}
	s.budget.free, s.budget.maxUnplanned = opts.MemoryBytes, opts.MemoryBytes/2
	s.janitor.Go(s.keepWatch)
	return s, nil
}

// Serve takes over a TCP listener, or one of Balancers or TLS around it, and accepts
// from it in the background. newHandler may return nil to turn a connection away.
// gnet's own acceptor is not used: it stops for good if descriptors run out.
func (s *Server) Serve(l net.Listener, newHandler func(*Conn) Handler) {
	s.mu.Lock()
	s.listeners = append(s.listeners, l)
	s.mu.Unlock()
	s.accepting.Go(func() {
		failing := false
		for {
			nc, err := l.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err == nil:
				s.adopt(nc, newHandler)
			case !failing:
				s.opts.Logger.Error("cannot accept connections; trying again", "listener", l.Addr(), "error", err)
			default:
				time.Sleep(20 * time.Millisecond)
			}
			failing = err != nil
		}
	})
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	ap := tcp.AddrPort()
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}

func (s *Server) adopt(nc net.Conn, newHandler func(*Conn) Handler) {
	c := &Conn{
		Local: addrPort(nc.LocalAddr()), Remote: addrPort(nc.RemoteAddr()), server: s, fd: -1,
		wake: make(chan struct{}, 1), inputStopped: make(chan struct{}), idleTimeout: s.opts.IdleTimeout, progressed: true,
	}
	if why := s.whyNot(c); why != nil {
		s.opts.OnClose(c, why)
		nc.Close()
		return
	}
	tc, secure := nc.(*tls.Conn)
	if secure {
		c.stream = tc
	}
	lane.Do(s.opts.Logger, func() { c.handler = newHandler(c) }, nil)
	if c.handler == nil {
		nc.Close()
		return
	}
	s.live.Add(1)
	s.mu.Lock()
	s.conns[c] = struct{}{}
	s.mu.Unlock()
	if secure {
		go c.readTLS(tc)
		return
	}

	if relayed, ok := nc.(*relayedConn); ok {
		nc = relayed.TCPConn // gnet takes no other type.
	}
	s.enrollMu.Lock()
	_, err := s.loops.EnrollContext(nc, c) // It closes nc, and keeps a duplicate.
	s.enrollMu.Unlock()
	c.mu.Lock()
	defer c.advanceAndUnlock()
	if c.reader == readerPending {
		c.reader = readerFinished
		c.abortLocked(errors.Join(errors.New("no event loop could take it"), err))
	}
}

// whyNot returns nil if there is room for c.
func (s *Server) whyNot(c *Conn) error {
	if s.Connections() >= s.opts.MaxConnections || !c.Remote.IsValid() {
		return fmt.Errorf("%w: the limit is %d", ErrTooMany, s.opts.MaxConnections)
	}
	if s.opts.OutOfFiles != nil && s.opts.OutOfFiles() {
		return ErrOutOfFiles
	}
	return nil
}

func (s *Server) remove(c *Conn) {
	s.mu.Lock()
	delete(s.conns, c)
	s.mu.Unlock()
	s.live.Done()
}

// Connections counts the open connections.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

// MemoryInUse is how much of Options.MemoryBytes is taken.
func (s *Server) MemoryInUse() int64 {
	free, _ := s.budget.state()
	return s.opts.MemoryBytes - free
}

func (s *Server) snapshot() []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

func (s *Server) stopAccepting() {
	s.mu.Lock()
	for _, l := range s.listeners {
		l.Close()
	}
	s.mu.Unlock()
	s.accepting.Wait()
}

// Abort stops accepting, and closes every connection now. Shutdown must follow.
func (s *Server) Abort() {
	s.stopAccepting()
	for _, c := range s.snapshot() {
		c.Abort(nil)
	}
}

// Dismiss is Abort for the connections that have not been spared. Their clients have been told by
// the time that it returns, unless they use TLS.
func (s *Server) Dismiss() {
	s.stopAccepting()
	for _, c := range s.snapshot() {
		if !c.spared.Load() {
			c.hangUp()
		}
	}
}

// AwaitConnections returns once none is left. It is for a server that no longer accepts.
func (s *Server) AwaitConnections() { s.live.Wait() }

// Shutdown stops accepting and reading, and closes each connection once its
// requests are answered, or when ctx ends. It returns when no handler has
// anything left to answer.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stopAccepting() // Enrolling can hang if it races the loops' stop.
	conns := s.snapshot()
	for _, c := range conns {
		c.drain()
	}
	defer context.AfterFunc(ctx, func() {
		for _, c := range conns {
			c.Abort(nil)
		}
	})()
	s.live.Wait()
	close(s.stop)
	s.janitor.Wait()
	return s.loops.Stop()
}
