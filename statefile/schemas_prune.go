package statefile

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/registry"
)

// prune deletes softly, so that stored records can still be decoded.
func (s *schemaPlan) prune(ctx context.Context) error {
	if s.have.client == nil {
		return nil
	}
	configs, err := s.have.configs(ctx, s.Plan.have.tenantsByPrefix)
	if err != nil {
		return err
	}
	// Settings go first, since an alias would lead a deletion to another subject.
	for scope := range configs.sorted() {
		if s.file.subjects[scope] == nil {
			s.change(Delete, "subject", scopeName(scope), "its settings")
			s.setConfig(scope, registry.Config{}, 0)
		}
	}
	seen := map[*schema]bool{}
	s.referencesFirst(slices.Collect(maps.Values(s.placed)), seen)
	s.referencesFirst(s.seedSchemas, seen)
	var others []*schema
	for name, history := range byName[[]*schema](s.histories).sorted() {
		if want := s.file.subjects[name]; want == nil || want.config.Alias == "" {
			others = append(others, history...)
		}
	}
	for _, old := range slices.Backward(s.referencesFirst(others, seen)) {
		if old.IsDeleted() {
			continue
		}
		s.change(Delete, "schema", old.Subject, fmt.Sprintf("version %d", old.Version))
		s.needOnSubject(old.Subject, kmsg.ACLOperationDelete, 0, "pruning")
		if err := s.checkWritable(ctx, old.Subject); err != nil {
			s.cannotDelete("schema")(old.Subject, err)
		}
		s.later(func(ctx context.Context) error {
			path := fmt.Sprint(pathOf("/subjects", old.Subject), "/versions/", old.Version)
			if err := s.have.call(ctx, http.MethodDelete, path, nil, nil, nil); err != nil {
				s.cannotDelete("schema")(old.Subject, err)
			}
			return nil
		})
	}
	return nil
}

// referencesFirst returns those schemas, and all that they refer to, apart from those that have been seen.
func (s *schemaPlan) referencesFirst(schemas []*schema, seen map[*schema]bool) (order []*schema) {
	for _, next := range schemas {
		if next == nil || seen[next] {
			continue
		}
		seen[next] = true
		for _, ref := range next.References {
			order = append(order, s.referencesFirst([]*schema{s.referent(next.Subject, ref)}, seen)...)
		}
		order = append(order, next)
	}
	return order
}
