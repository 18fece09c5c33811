package gateway

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/console"
	"github.com/sluice/sluice/gateway/internal/filter/guard"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// client is one connection. Its first frame decides its protocol for good.
type client struct {
	server *Server
	conn   *transport.Conn
	peer   engine.Peer
	// ctx ends with the connection.
	ctx    context.Context
	cancel context.CancelFunc

	// session is opened when the protocol is decided.
	session *guard.Session
	// login is nil for a stranger.
	login      atomic.Pointer[login]
	loginTimer *time.Timer
	// account is the one that the last request drew on. Only Serve uses it.
	account *quota.Account

	// What the console shows.
	since    time.Time
	requests atomic.Int64
	clientID atomic.Pointer[string]

	mu       sync.Mutex
	protocol transport.Handler // Nil until decided.
	closed   bool
	// forgetUser stops the deletion of the user from ending the connection.
	forgetUser func()
}

func (s *Server) newClient(conn *transport.Conn, advertise engine.Address) transport.Handler {
	wait, admitted := s.quotas.Connect(conn.Remote.Addr())
	if !admitted {
		wait.Wait = 0
		s.backend.ReportThrottle(quota.Kafka, wait)
		s.backend.ReportClose(conn, front.ErrConnectionRate)
		return nil
	}
	if wait.Wait > 0 {
		s.backend.ReportThrottle(quota.Kafka, wait)
		conn.Mute(wait.Wait)
	}
	if advertise == (engine.Address{}) {
		advertise = engine.Address{Host: conn.Local.Addr().WithZone("").String(), Port: int32(conn.Local.Port())}
	}
	c := &client{server: s, conn: conn, since: time.Now(), peer: engine.Peer{Remote: conn.Remote, Advertised: advertise, Reserve: conn.Reserve}}
	if c.ctx, c.cancel = context.WithCancel(context.Background()); s.config.Logins() {
		c.awaitLogin()
	}
	return c
}

func (c *client) decided() transport.Handler {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.protocol
}

func (c *client) decide(kafka bool) transport.Handler {
	var protocol transport.Handler
	name := "Kafka"
	if kafka {
		protocol = newKafkaClient(c)
	} else {
		protocol, name = newNativeClient(c), "Native"
	}
	c.mu.Lock()
	c.protocol = protocol
	closed := c.closed
	if !closed {
		c.server.clients.Store(c, name)
	}
	c.mu.Unlock()
	if closed {
		protocol.Close()
	}
	return protocol
}

// Admit tells the protocols apart. Kafka's keys and versions are below 256,
// so its first and third bytes are 0. A native frame starts with a tag, which is
// 0 only for Authenticate, and then the third byte is in a user name.
func (c *client) Admit(size int, head []byte) (bool, *transport.Reply) {
	protocol := c.decided()
	if protocol == nil {
		if err := c.checkPort(size); err != nil {
			return false, &transport.Reply{Close: err}
		}
		kafkaShaped := size >= kafkawire.MinRequestBytes && head[0] == 0
		if kafkaShaped && head[1] == apiVersionsKey && head[2] != 0 && size <= strangerBytes {
			return false, nil // Serve decides.
		}
		protocol = c.decide(kafkaShaped && head[2] == 0)
	}
	return protocol.Admit(size, head)
}

const apiVersionsKey = 0x12

func (c *client) Serve(x *transport.Exchange) {
	if err := c.server.state.Unreadable(); err != nil {
		x.Reply(transport.Reply{Close: err})
		return
	}
	protocol := c.decided()
	if protocol == nil {
		// This is a login with an 18-byte name, or ApiVersions at an absurd version.
		req, err := nativewire.DecodeRequest(x.Frame)
		protocol = c.decide(err != nil || len(nativewire.AppendRequest(nil, req)) != 4+len(x.Frame))
	}
	protocol.Serve(x)
}

// count notes a request. An unchanged client id costs no allocation.
func (c *client) count(clientID string) {
	c.requests.Add(1)
	if last := c.clientID.Load(); last == nil || *last != clientID {
		c.clientID.Store(new(clientID))
	}
}

func (c *client) Close() {
	c.mu.Lock()
	protocol, forgetUser := c.protocol, c.forgetUser
	c.closed = true
	c.mu.Unlock()
	c.server.clients.Delete(c)
	if c.cancel(); c.loginTimer != nil {
		c.loginTimer.Stop()
	}
	if forgetUser != nil {
		forgetUser()
	}
	if protocol != nil {
		protocol.Close()
	}
}

var httpStarts = []string{"GET ", "HEAD", "POST", "PUT ", "DELE", "PATC", "OPTI", "CONN", "TRAC", "PRI "}

// checkPort recognises other protocols by what their first bytes make of the length.
func (c *client) checkPort(size int) error {
	switch start := string(binary.BigEndian.AppendUint32(nil, uint32(size))); {
	case start[:2] == "\x16\x03":
		return fmt.Errorf("%w: the client speaks TLS, and this listener does not", front.ErrWrongPort)
	case slices.Contains(httpStarts, start):
		return fmt.Errorf("%w: the client speaks HTTP, which belongs on the --http listener (%s)", front.ErrWrongPort, c.server.HTTPAddr())
	}
	return nil
}

func (s *Server) listClients() (list []console.Client) {
	for key, protocol := range s.clients.Range {
		c := key.(*client)
		shown := console.Client{Address: c.peer.Remote.String(), Protocol: protocol.(string), Since: c.since, Requests: c.requests.Load()}
		if who := c.login.Load(); who != nil && s.config.Logins() {
			shown.User = who.rights.User()
		}
		if id := c.clientID.Load(); id != nil {
			shown.ClientID = fmt.Sprintf("%.255s", *id)
		}
		list = append(list, shown)
	}
	return list
}
