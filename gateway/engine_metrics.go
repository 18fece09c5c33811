package gateway

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/upstream"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/internal/inprocess"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/internal/lag"
)

func (s *service) watchEmbedded(e *embedded.Engine, space func() (total, free int64, err error)) {
	s.watchLimits(e.Limits()...)
	s.watchLag(func(_ context.Context, tally *metrics.GroupTally) {
		e.EachLag(lagVisitor(tally))
		e.EachShareGroup(tally.ShareGroup)
	})
	s.metrics.Gauge("sluice_disk_free_ratio", "The share of the data directory's filesystem that is free.", func() float64 {
		total, free, _ := space()
		return float64(free) / float64(total)
	})
	s.metrics.Storage(func(visit func(metrics.StoredTopic)) {
		e.EachTopic(func(t embedded.TopicStats) {
			if acl.Reserved(t.Name) {
				t.Name = ""
			}
			visit(metrics.StoredTopic(t))
		})
	})
}

func (s *service) watchUpstream(e *upstream.Engine) {
	s.watchLimits(e.Limits()...)
	s.watchLag(s.askForLag)
	gauge := func(name, help string, value func(upstream.Stats) int64) {
		s.metrics.Gauge(name, help, func() float64 { return float64(value(e.Stats())) })
	}
	gauge("sluice_upstream_brokers", "Brokers that the cluster lists.", func(st upstream.Stats) int64 { return st.Brokers })
	gauge("sluice_upstream_connections", "Open connections to brokers.", func(st upstream.Stats) int64 { return st.Connections })
	gauge("sluice_upstream_fetch_bytes", "Memory held by fetched records, of cluster.fetch_memory.", func(st upstream.Stats) int64 { return st.FetchBytes })
}

func (s *service) watchLag(measure metrics.MeasureLag) {
	stop := s.metrics.Lag(measure)
	s.onClose(func() error { stop(); return nil })
}

func lagVisitor(tally *metrics.GroupTally) func(group, topic string, lag int64) {
	return func(group, topic string, lag int64) {
		// A classic group's subscriptions are bytes that no guard has read.
		if !acl.Reserved(topic) {
			tally.Lag(group, topic, lag)
		}
	}
}

// askForLag measures every group that the engine will tell of.
func (s *service) askForLag(ctx context.Context, tally *metrics.GroupTally) {
	open := func() engine.Session {
		return s.engine.Open(engine.Peer{Own: true, Advertised: inprocess.Address})
	}
	visit := lagVisitor(tally)
	err := inprocess.WithAdmin(ctx, s.logger, s.engine.Versions(), open, func(admin *kadm.Client) error {
		return lag.EachGroup(ctx, admin, func(g *lag.Group) bool {
			for topic, behind := range g.ByTopic {
				visit(g.Name, topic, behind)
			}
			if g.Type == lag.Share {
				tally.ShareGroup(g.Name, len(g.Members))
			}
			return true
		})
	})
	if err != nil {
		s.logger.Debug("could not measure the groups' lag", "error", err)
	}
}
