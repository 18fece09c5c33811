package front

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/console"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/internal/limit"
)

// Connection is what the two wire protocols have in common about one connection.
type Connection struct {
	Backend *Backend
	Conn    *transport.Conn
	// Client is the connection as the filters see it, and has its principal.
	Client filter.Client
	// Context ends with the connection.
	Context context.Context
	cancel  context.CancelFunc

	// What the console shows.
	since    time.Time
	requests atomic.Int64
	clientID atomic.Pointer[string]

	mu         sync.Mutex
	closed     bool
	loginTimer *time.Timer
	// forgetUser stops the deletion of the user, or the expiry of its token, from ending the connection.
	forgetUser func()
	// holder is who the connection counts against.
	holder limit.Holder
}

// Accept returns the handler of a new connection, or nil if a quota turns it away.
// If advertise is zero, the client is told the address that it arrived on.
func (b *Backend) Accept(conn *transport.Conn, advertise engine.Address, handlers Handlers) transport.Handler {
	wait, admitted := b.Quotas.Connect(conn.Remote.Addr())
	if !admitted {
		wait.Wait = 0
		b.ReportThrottle(quota.Kafka, wait)
		b.ReportClose(conn, ErrConnectionRate)
		return nil
	}
	if wait.Wait > 0 {
		b.ReportThrottle(quota.Kafka, wait)
		conn.Mute(wait.Wait)
	}
	if advertise == (engine.Address{}) {
		advertise = engine.Address{Host: conn.Local.Addr().WithZone("").String(), Port: int32(conn.Local.Port())}
	}
	c := &Connection{Backend: b, Conn: conn, since: time.Now()}
	c.Client.Peer = engine.Peer{Remote: conn.Remote, Advertised: advertise, Reserve: conn.Reserve, InputEnded: conn.InputEnded, SetDelayed: conn.SetDelayed}
	c.Context, c.cancel = context.WithCancel(context.Background())
	if b.Config.Logins() {
		c.awaitLogin()
	}
	return &detector{Connection: c, handlers: handlers}
}

// ClientID returns the client id of the last request.
func (c *Connection) ClientID() string {
	if id := c.clientID.Load(); id != nil {
		return *id
	}
	return ""
}

// Count notes a request. An unchanged client id costs no allocation.
func (c *Connection) Count(clientID string) {
	c.requests.Add(1)
	if clientID != c.ClientID() {
		c.clientID.Store(new(clientID))
	}
}

// release lets go of what a closed connection holds.
func (c *Connection) release() {
	c.mu.Lock()
	loginTimer, forgetUser := c.loginTimer, c.forgetUser
	c.mu.Unlock()
	_ = c.countAgainst(limit.Holder{}) // Nobody has no limit.
	c.Backend.connections.Delete(c)
	c.cancel()
	if loginTimer != nil {
		loginTimer.Stop()
	}
	if forgetUser != nil {
		forgetUser()
	}
}

// Clients lists the open connections that have sent a request, in no order: those
// of a tenant's members, or all for nil.
func (b *Backend) Clients(home *tenant.Tenant) (list []console.Client) {
	for key := range b.connections.Range {
		c := key.(*Connection)
		who := c.Client.Principal()
		if home != nil && (who == nil || who.Tenant != home) {
			continue
		}
		shown := console.Client{
			Address: c.Conn.Remote.String(), Protocol: "Kafka", ClientID: fmt.Sprintf("%.255s", c.ClientID()),
			Since: c.since, Requests: c.requests.Load(),
		}
		if c.Client.Protocol == quota.Native {
			shown.Protocol = "Native"
		}
		if who != nil && b.Config.Logins() {
			shown.User, _ = home.Short(who.Name)
		}
		list = append(list, shown)
	}
	return list
}
