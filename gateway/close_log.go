package gateway

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/kafkawire"
)

// Why the gateway ends a connection.
var (
	errWrongPort   = errors.New("wrong port")
	errOversized   = errors.New("request too large")
	errUnsupported = errors.New("unsupported request")

	errConnectionRate = errors.New("its address is over its connection_creation_rate quota")
)

// closeReasons labels the reasons for metrics. Any other is "error".
var closeReasons = []struct {
	err   error
	label string
}{
	{transport.ErrIdle, "idle"},
	{transport.ErrTooMany, "too_many"},
	{transport.ErrStalled, "stalled"},
	{transport.ErrPressure, "memory"},
	{kafkawire.ErrMalformed, "malformed"},
	{transport.ErrHandshake, "tls"},
	{errLogin, "login"},
	{errNoLogin, "login"},
	{errExpired, "login"},
	{errUserDeleted, "login"},
	{errConnectionRate, "quota"},
	{errWrongPort, "wrong_port"},
	{errOversized, "oversized"},
	{errUnsupported, "unsupported"},
}

const closeLinesPerSecond = 10

// closeLog keeps a misbehaving client from flooding the log.
type closeLog struct {
	mu     sync.Mutex
	second int64
	lines  int
}

func (l *closeLog) allow() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now().Unix(); now != l.second {
		l.second, l.lines = now, 0
	}
	l.lines++
	return l.lines <= closeLinesPerSecond
}

func (s *Server) reportClose(c *transport.Conn, why error) {
	label, level := "error", slog.LevelWarn
	for _, r := range closeReasons {
		if errors.Is(why, r.err) {
			label = r.label
		}
	}
	s.metrics.Closed(label)
	if errors.Is(why, transport.ErrIdle) || errors.Is(why, errLogin) && errors.Is(why, auth.ErrFailed) || !s.closes.allow() {
		level = slog.LevelDebug
	}
	s.logger.Log(context.Background(), level, "closed a connection", "client", c.Remote, "reason", why)
}
