package gateway

import (
	"context"

	"github.com/sluice/sluice/registry"
)

func (s *service) openSchemas() (err error) {
	s.schemas, err = registry.Open(s.state, int64(s.config.Limits.SchemaMemory))
	if err != nil {
		return err
	}
	if e := s.server.ephemeral; e != nil {
		s.schemas.KeepIDs(&e.schemaIDs)
		s.schemas.KeepParses(&e.schemaParses)
	}
	// They are still found by their ids and texts, so a full disk need not stop the start.
	if err := s.schemas.Upgrade(context.Background()); err != nil {
		s.logger.Warn("old schemas are not upgraded until the next start", "error", err)
	}
	return nil
}
