package gateway

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/upstream"
)

// openUpstream waits for the cluster until ctx ends.
func (s *Server) openUpstream(ctx context.Context) error {
	if ignored := s.config.EmbeddedOnly(); len(ignored) > 0 {
		return fmt.Errorf("with --upstream the cluster's own settings apply, so those under %s would be ignored; remove them", strings.Join(ignored, ", "))
	}
	for _, l := range s.listeners {
		if l.advertise == (engine.Address{}) && !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
			return fmt.Errorf("with --upstream, the listener on %s needs --advertise (or listeners.advertise): "+
				"the load balancer's address, or this gateway's if there is none", l.Addr())
		}
	}
	account, err := upstream.AccountFrom(&s.config)
	if err != nil {
		return err
	}
	e, err := upstream.Open(ctx, upstream.Options{Account: account, FetchMemory: int64(s.config.Cluster.FetchMemory), Logger: s.logger})
	if err != nil {
		return err
	}
	s.engine = e
	s.onClose(e.Close)

	gauge := func(name, help string, value func(upstream.Stats) int64) {
		s.metrics.Gauge(name, help, func() float64 { return float64(value(e.Stats())) })
	}
	gauge("sluice_upstream_brokers", "Brokers that the cluster lists.", func(st upstream.Stats) int64 { return st.Brokers })
	gauge("sluice_upstream_connections", "Open connections to brokers.", func(st upstream.Stats) int64 { return st.Connections })
	gauge("sluice_upstream_fetch_bytes", "Memory held by fetched records, of cluster.fetch_memory.", func(st upstream.Stats) int64 { return st.FetchBytes })
	return nil
}
