package statefile

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/registry"
)

// schemaPlan is the part of a Plan that is about the registry.
type schemaPlan struct {
	*Plan
	have *catalog
	// configs caches the server's settings.
	configs map[string]registry.Config

	// histories has each subject's versions as they will be, in order.
	histories map[string][]*schema
	// byID has the first schema with each id.
	byID map[schemaID]*schema
	// placed has the result for each of the file's versions that has been looked at. That is nil
	// while those that it needs are being placed, and if it has a problem.
	placed map[*version]*schema
	failed map[*version]bool
	// added has the new versions, each after those that it refers to.
	added []*schema
	// counts has the versions that each tenant will have.
	counts map[*tenant]int
	// seedSchemas are those that seed records are encoded with.
	seedSchemas []*schema
}

// loadSchemas asks the registry only if the plan needs it.
func (p *Plan) loadSchemas(ctx context.Context, prune bool) (err error) {
	s := &schemaPlan{
		Plan: p, have: new(catalog), configs: map[string]registry.Config{}, histories: map[string][]*schema{},
		byID: map[schemaID]*schema{}, placed: map[*version]*schema{}, failed: map[*version]bool{}, counts: map[*tenant]int{},
	}
	if p.have.Registry != nil && (prune || p.file.UsesRegistry()) {
		if s.have, err = loadCatalog(ctx, p.have.Registry); err != nil {
			return err
		}
	}
	for name, versions := range s.have.versions {
		for _, d := range versions {
			s.histories[name] = append(s.histories[name], &schema{Document: d})
		}
	}
	p.schemas = s
	return nil
}

// UsesRegistry reports whether a plan without Prune needs Server.Registry.
func (f *File) UsesRegistry() bool {
	for _, t := range f.topics {
		if t.seed != nil && t.seed.key.subject+t.seed.value.subject != "" {
			return true
		}
	}
	return len(f.subjects) > 0
}

func (s *schemaPlan) plan(ctx context.Context) error {
	for _, history := range s.histories {
		for _, old := range history {
			s.byID[s.idOf(old)] = old
		}
	}
	for _, want := range s.file.subjects.sorted() {
		if err := s.planConfig(ctx, want); err != nil {
			s.addf(want.line, "%w", err)
			continue
		}
		for _, v := range want.versions {
			s.place(ctx, v)
		}
	}
	highest := s.highestIDs()
	for _, next := range s.added {
		s.change(Create, "schema", next.Subject, fmt.Sprintf("version %d", next.Version))
		s.needOnSubject(next.Subject, kmsg.ACLOperationWrite, next.line, "adding to")
		if highest[contextOf(next.Subject)] > 0 {
			s.needOnSubject(next.Subject, kmsg.ACLOperationAlterConfigs, next.line, "keeping the ids of")
			s.needOnCluster(s.Plan.have.self.MayAlterConfigs, next.line, "keeping schemas' ids takes AlterConfigs")
		}
	}
	s.later(s.register)
	return ctx.Err()
}
