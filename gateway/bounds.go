package gateway

import (
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/gateway/bounds"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/filter/bounded"
	"github.com/sluice/sluice/internal/limit"
)

// openBounds loads the limits and topic rules of tenants and users.
func (s *service) openBounds(connections *limit.Limit) (err error) {
	holders, _ := s.engine.(bounds.Holders)
	s.bounds, err = bounds.Open(bounds.Options{
		Engine: s.engine, Holders: holders, State: s.state, Tenants: s.tenants, Quotas: s.quotas, Schemas: s.schemas,
		Connections: connections, Logger: s.logger,
	})
	if err != nil {
		return err
	}
	s.backend.Bounds = s.bounds
	if e, ok := s.engine.(*embedded.Engine); ok {
		// Dead letters pass no filter, and a group that is reset can make them without end.
		e.LimitDeadLetters(func(topic string, bytes int) error { return s.bounds.For(topic, limit.Holder{}).Store(topic, bytes) })
	}
	s.onClose(func() error { s.bounds.Close(); return nil })
	return nil
}

func (s *service) boundedFilter(topicName func(api.TopicID) (string, bool)) *filter.Filter {
	autoCreates := func() bool { return s.config.Topics.AutoCreate && (s.clusterCreates == nil || s.clusterCreates()) }
	return bounded.New(bounded.Options{Bounds: s.bounds, Engine: s.engine, TopicName: topicName, AutoCreates: autoCreates, Logger: s.logger})
}
