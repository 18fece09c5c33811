package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Validate reports every problem, each with its key, its value and what is accepted.
// The topic configs in Topics.Defaults are the engine's to check, when the server starts.
// It also rewrites each address that was given with a scheme as a bare host:port.
func (c *Config) Validate() error {
	if err := c.stripSchemes(); err != nil {
		return err
	}
	const ms, year = Duration(time.Millisecond), Duration(365 * 24 * time.Hour)
	const longestTimeout = math.MaxInt32 * ms // The wire has 32 bits for it.
	g, l := &c.Groups, &c.Limits
	problems := []error{
		oneOf("log.level", c.Log.Level, "debug", "info", "warn", "error"),
		oneOf("log.format", c.Log.Format, "text", "json"),
		within("topics.partitions", int(c.Topics.Partitions), 1, max(l.MaxPartitions, 1)),
		within("groups.initial_rebalance_delay", g.InitialRebalanceDelay, 0, longestTimeout),
		within("groups.min_session_timeout", g.MinSessionTimeout, ms, g.MaxSessionTimeout),
		within("groups.max_session_timeout", g.MaxSessionTimeout, ms, longestTimeout),
		within("groups.consumer_session_timeout", g.ConsumerSessionTimeout, 2*ms, longestTimeout),
		within("groups.consumer_heartbeat_interval", g.ConsumerHeartbeatInterval, ms, g.ConsumerSessionTimeout-ms),
		within("groups.share_session_timeout", g.ShareSessionTimeout, 2*ms, longestTimeout),
		within("groups.share_heartbeat_interval", g.ShareHeartbeatInterval, ms, g.ShareSessionTimeout-ms),
		within("groups.share_lock_duration", g.ShareLockDuration, Duration(time.Second), Duration(time.Hour)),
		within("groups.offset_retention", g.OffsetRetention, 1000*ms, 100*year),
		within("transactions.max_timeout", c.Transactions.MaxTimeout, ms, longestTimeout),
		within("transactions.id_expiry", c.Transactions.IDExpiry, 1000*ms, 100*year),
		within("transactions.producer_expiry", c.Transactions.ProducerExpiry, 1000*ms, 100*year),
		within("storage.journal_bytes", c.Storage.JournalBytes, 1<<20, 2<<30),
		within("storage.retention_interval", c.Storage.RetentionInterval, 10*ms, year),
		within("limits.max_connections", l.MaxConnections, 1, 10_000_000),
		within("limits.max_http_clients", l.MaxHTTPClients, 1, 1_000_000),
		within("limits.request_memory", l.RequestMemory, 1<<20, 1<<40),
		within("limits.schema_memory", l.SchemaMemory, 0, 1<<40),
		within("limits.max_produce_request_bytes", l.MaxProduceRequestBytes, 1<<10, 256<<20),
		within("limits.max_native_request_bytes", l.MaxNativeRequestBytes, 1<<10, 64<<20),
		within("limits.max_decompressed_bytes", l.MaxDecompressedBytes, 1<<10, 1<<30),
		within("limits.idle_timeout", l.IdleTimeout, 1000*ms, 100*year),
		within("limits.stall_timeout", l.StallTimeout, 1000*ms, year),
		within("limits.max_partitions", l.MaxPartitions, 1, 1_000_000),
		within("limits.max_groups", l.MaxGroups, 1, 100_000_000),
		within("limits.group_memory", l.GroupMemory, 1<<20, 1<<40),
		within("limits.share_memory", l.ShareMemory, 1<<20, 1<<40),
		within("limits.max_transactional_ids", l.MaxTransactionalIDs, 1, 100_000_000),
		within("limits.max_producers", l.MaxProducers, 100, 1_000_000_000),
		within("limits.max_aborted_transactions", l.MaxAbortedTransactions, 100, 1_000_000_000),
	}
	for i, listener := range c.AllListeners() {
		prefix := ""
		if i > 0 {
			prefix = "listeners."
		}
		problems = append(problems, checkListen(prefix+"listen", listener.Listen), checkAdvertise(prefix+"advertise", listener.Advertise))
		problems = append(problems, listener.ProxyProtocolFrom.check(prefix+"proxy_protocol_from"))
	}
	if c.HTTP != Off {
		problems = append(problems, checkListen("http", c.HTTP), c.HTTPProxyProtocolFrom.check("http_proxy_protocol_from"))
	}
	problems = append(problems, c.Audit.problems()...)
	problems = append(problems, c.Console.problems()...)
	problems = append(problems, c.pathProblems()...)
	problems = append(problems, c.bucketProblems()...)
	problems = append(problems, c.ephemeralProblems()...)
	problems = append(problems, c.checkUpstream()...)
	return errors.Join(append(problems, c.securityProblems()...)...)
}

func within[T cmp.Ordered](key string, value, lowest, highest T) error {
	if value < lowest || value > highest {
		return fmt.Errorf("%s is %v; it must be from %v to %v", key, value, lowest, highest)
	}
	return nil
}

func oneOf(key, value string, choices ...string) error {
	if !slices.Contains(choices, strings.ToLower(value)) {
		return fmt.Errorf("%s is %q; it must be one of %s", key, value, strings.Join(choices, ", "))
	}
	return nil
}

// SplitAddress parses host:port, where the port is a number.
func SplitAddress(address string) (host string, port int32, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	return host, int32(n), err
}

func checkListen(key, address string) error {
	if _, _, err := SplitAddress(address); err != nil {
		return fmt.Errorf("%s is %q; it must be host:port, such as 127.0.0.1:9092", key, address)
	}
	return nil
}

func checkAdvertise(key, address string) error {
	if address == "" {
		return nil
	}
	host, port, err := SplitAddress(address)
	ip, _ := netip.ParseAddr(host)
	if err != nil || host == "" || len(host) > 255 || strings.ContainsAny(host, " \t/,") || port == 0 || ip.IsUnspecified() {
		return fmt.Errorf("%s is %q; it must be a host:port that clients can dial, such as localhost:9092", key, address)
	}
	return nil
}
