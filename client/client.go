package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/address"
	"github.com/sluice/sluice/nativewire"
)

// Config says how to reach a server. Only Addresses is required.
type Config struct {
	// Addresses are the host:port pairs of gateways to the same data. One is used
	// until it fails or loses its cluster, and then the next. A scheme such as
	// SASL_SSL:// may stand before each, if it agrees with TLS and the login.
	Addresses []string
	// ClientID names the application to the server, for its quotas and logs.
	ClientID string
	// User and Password log every connection in, and keep it logged in. A server
	// without logins refuses them.
	User, Password string
	// PlainLogin sends the password itself in place of a SCRAM-SHA-256 proof, for a
	// user who has only a SCRAM-SHA-512 credential. Use it with TLS.
	PlainLogin bool
	// Token logs every connection in by single sign-on, in place of User and Password.
	// It is called for each connection, perhaps concurrently, and again when half of a
	// token's time has passed, so it should cache. From another host it needs TLS.
	Token func(context.Context) (string, error)
	// TLS, if set, wraps every connection. An empty ServerName is the address's host.
	TLS *tls.Config
	// DialContext opens a connection. The default is a [net.Dialer].
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
	// RequestTimeout is how long a silent server is given before its connection is
	// dropped. The default is 30 s.
	RequestTimeout time.Duration
	// RetryFor is how long a call goes on trying before it returns ErrUnavailable,
	// unless its context ends first. The default is 30 s.
	RetryFor time.Duration
	// Logger is told of lost connections, retries, rebalances and failures, but never
	// of records' contents or secrets. Like a hook, it must not call the SDK. The default is silence.
	Logger *slog.Logger
	Hooks  Hooks
}

// Client is a server as its users see it. It is safe for concurrent use.
type Client struct {
	config Config
	// ctx ends, with ErrClosed, when the client is closed.
	ctx    context.Context
	cancel context.CancelCauseFunc
	admin  *link
	// address is the index of the address to try first.
	address         atomic.Int64
	maxRequestBytes atomic.Int64
}

// Dial connects to the first address that answers. It tries each once, so that a
// wrong address fails at once.
func Dial(ctx context.Context, config Config) (*Client, error) {
	addresses, err := config.bareAddresses()
	if err != nil {
		return nil, err
	}
	if config.RequestTimeout < 0 || config.RetryFor < 0 {
		return nil, invalid("Config.RequestTimeout and RetryFor cannot be negative")
	}
	if (config.User == "") != (config.Password == "") {
		return nil, invalid("Config.User and Password go together")
	}
	if config.User != "" && config.Token != nil {
		return nil, invalid("Config.Token takes the place of User and Password")
	}
	config.Addresses = addresses
	config.RequestTimeout = cmp.Or(config.RequestTimeout, 30*time.Second)
	config.RetryFor = cmp.Or(config.RetryFor, 30*time.Second)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.DialContext == nil {
		config.DialContext = new(net.Dialer).DialContext
	}
	c := &Client{config: config}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.admin = c.newLink(c.ctx)
	if _, err := c.admin.get(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (config *Config) bareAddresses() (bare []string, err error) {
	use := address.Use{TLS: config.TLS != nil, TLSBy: "Config.TLS", Login: config.User != "" || config.Token != nil, LoginBy: "Config.User or Token"}
	for _, text := range address.Split(config.Addresses...) {
		one, err := address.Bare("Config.Addresses", text, use)
		if err != nil {
			return nil, invalid("%v", err)
		}
		if _, _, err := net.SplitHostPort(one); err != nil {
			return nil, invalid("Config.Addresses takes host:port pairs: %v", err)
		}
		bare = append(bare, one)
	}
	if len(bare) == 0 {
		return nil, invalid("Config.Addresses is empty")
	}
	return bare, nil
}

// Close drops every connection. Close producers and consumers first: any that
// are still open stop without flushing, committing or leaving their group.
func (c *Client) Close() { c.cancel(ErrClosed) }

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string
	Partition uint32
}

// String returns the form topic/partition.
func (p TopicPartition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Partition) }

func (p TopicPartition) compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Partition, other.Partition))
}

// Header is one header of a record. Keys may repeat, and a nil Value is null.
type Header = nativewire.Header

// Durability says what a record has to survive before it is acknowledged.
type Durability = nativewire.Durability

// The tiers. A message that names none is Sync.
const (
	// Sync survives power loss.
	Sync = nativewire.Sync
	// Batched promises the same as Sync.
	Batched = nativewire.Batched
	// Buffered survives a killed server, but not power loss.
	Buffered = nativewire.Buffered
)

// DurabilityError is a byte that names no tier.
type DurabilityError = nativewire.DurabilityError

// DurabilityFromByte returns the tier with that wire byte, or a [*DurabilityError].
func DurabilityFromByte(b byte) (Durability, error) { return nativewire.DurabilityFromByte(b) }

// signal wakes one waiter, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// waitFor returns when s is raised, d has passed or ctx has ended.
func (s signal) waitFor(ctx context.Context, d time.Duration) {
	select {
	case <-s:
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// lock is a mutex whose wait a context can end.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) acquire(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l lock) release() { <-l }

func millis(d time.Duration) uint32 { return uint32(min(d.Milliseconds(), 1<<31-1)) }

func fromMillis(ms uint32) time.Duration { return time.Duration(ms) * time.Millisecond }
