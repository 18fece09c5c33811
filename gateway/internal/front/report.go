package front

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/audit"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/kafkawire"
)

// Why the gateway ends a connection.
var (
	ErrWrongPort   = errors.New("wrong port")
	ErrOversized   = errors.New("request too large")
	ErrUnsupported = errors.New("unsupported request")

	ErrConnectionRate = errors.New("its address is over its connection_creation_rate quota")
)

// Why a login ends its connection.
var (
	ErrLogin       = errors.New("login failed")
	ErrNoLogin     = errors.New("not logged in")
	ErrExpired     = errors.New("the login has expired")
	ErrUserDeleted = errors.New("its user was deleted")

	// errTokenExpired is routine: clients do not renew the logins of idle connections.
	errTokenExpired = fmt.Errorf("%w with its token", ErrExpired)
)

// ErrCleartext refuses a secret that could have been overheard.
var ErrCleartext = errors.New("a password or a token from another host needs TLS, or auth.allow_cleartext_passwords")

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
	{transport.ErrProxyHeader, "proxy_protocol"},
	{ErrLogin, "login"},
	{ErrNoLogin, "login"},
	{ErrExpired, "login"},
	{ErrUserDeleted, "login"},
	{ErrMembership, "login"},
	{ErrConnectionRate, "quota"},
	{ErrNoRoom, "too_many"},
	{ErrWrongPort, "wrong_port"},
	{ErrOversized, "oversized"},
	{ErrUnsupported, "unsupported"},
	{engine.ErrInjected, "fault"},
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

// ReportClose counts and logs a connection that the server closes.
func (b *Backend) ReportClose(c *transport.Conn, why error) {
	label, level := "error", slog.LevelWarn
	for _, r := range closeReasons {
		if errors.Is(why, r.err) {
			label = r.label
		}
	}
	b.Metrics.Closed(label)
	b.auditHandshake(c.Remote.Addr(), why)
	if errors.Is(why, transport.ErrIdle) || errors.Is(why, errTokenExpired) || errors.Is(why, ErrLogin) && errors.Is(why, auth.ErrFailed) || !b.closes.allow() {
		level = slog.LevelDebug
	}
	b.Logger.Log(context.Background(), level, "closed a connection", "client", c.Remote, "reason", why)
}

// ReportLogin counts and audits a login, and logs it if it failed.
func (b *Backend) ReportLogin(a Attempt) {
	b.auditLogin(a)
	if a.Err != nil || !a.lastsOneRequest() && a.Proof != filter.Certificate {
		b.Metrics.Login(a.Protocol.String(), a.Err == nil)
	}
	if a.Err != nil && b.denials.allow() {
		name := b.claimedUsers(a)[0].name
		b.Logger.Warn("login failed", "protocol", a.Protocol.String(), "user", cmp.Or(name, "(unknown)"), "client", a.From, "reason", a.Err)
	}
}

// TakesCleartext reports whether a password may be sent as it is.
func (b *Backend) TakesCleartext(secured bool, local, remote netip.Addr) bool {
	return secured || remote.IsLoopback() || remote == local || b.Config.Auth.AllowCleartextPasswords
}

// ReportDenial counts, audits and logs what the ACLs refused.
func (b *Backend) ReportDenial(who *acl.Rights, op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) {
	b.Metrics.Denied(strings.ToLower(resource.String()))
	b.auditDenial(who, op, audit.Word(resource), name)
	if b.denials.allow() {
		b.Logger.Info("denied", "user", who.User(), "client", who.From(), "operation", op, "resource", resource, "name", fmt.Sprintf("%.255s", name))
	}
}

// ReportThrottle counts a wait for a quota.
func (b *Backend) ReportThrottle(p quota.Protocol, t quota.Throttle) {
	b.Metrics.Throttled(p.String(), t.Kind.String(), t.Tenant, min(t.Wait, quota.MaxWait))
}
