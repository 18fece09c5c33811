package statefile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/tenancy"
)

// add makes the checks that the registry will, and puts a new version in its subject's history.
func (s *schemaPlan) add(ctx context.Context, next *schema) error {
	history := s.histories[next.Subject]
	following := int32(1)
	if len(history) > 0 {
		following = history[len(history)-1].Version + 1
	}
	next.Version = cmp.Or(next.Version, following)
	if err := s.checkNumbers(next, following); err != nil {
		return err
	}
	for _, ref := range next.References {
		if s.referent(next.Subject, ref).IsDeleted() {
			return fmt.Errorf("its reference %q is to a version that is deleted", ref.Name)
		}
	}
	// An export is a subject's past, when its level may have been another.
	isCopy := next.ID != 0 && len(s.have.live(next.Subject)) == 0
	if !isCopy {
		if err := s.checkCompatibility(ctx, next); err != nil {
			return err
		}
	}
	if err := cmp.Or(s.checkWritable(ctx, next.Subject), s.checkLimit(next)); err != nil {
		return err
	}
	history = slices.DeleteFunc(history, func(old *schema) bool { return old.Version == next.Version })
	at, _ := slices.BinarySearchFunc(history, next, func(a, b *schema) int { return cmp.Compare(a.Version, b.Version) })
	s.histories[next.Subject] = slices.Insert(history, at, next)
	s.added = append(s.added, next)
	return nil
}

func (s *schemaPlan) checkNumbers(next *schema, following int32) error {
	if next.ID == 0 {
		if next.Version != following {
			return fmt.Errorf("this schema is new, and would be version %d; %s", following, dropNumbers)
		}
		return nil
	}
	if old := s.numbered(next.Subject, next.Version); old != nil && (old.ID != next.ID || !old.IsDeleted()) {
		return fmt.Errorf("version %d is taken, and a version never changes; for a new one, %s", next.Version, dropNumbers)
	}
	if other := s.byID[s.idOf(next)]; other != nil && !isSame(next, other) {
		return fmt.Errorf("the id %d is that of version %d of %q, which is another schema; %s", next.ID, other.Version, other.Subject, dropNumbers)
	}
	s.byID[s.idOf(next)] = next
	return nil
}

func (s *schemaPlan) checkCompatibility(ctx context.Context, next *schema) error {
	config, err := s.config(ctx, next.Subject)
	if err != nil {
		return err
	}
	older := slices.DeleteFunc(s.live(next.Subject), func(old *schema) bool { return old.Version > next.Version })
	for _, old := range older {
		if err := s.parse(old); err != nil {
			return err
		}
	}
	// Only an imported schema may have a flaw, and the versions that follow it.
	if next.flaw != nil && next.ID == 0 && (len(older) == 0 || older[len(older)-1].flaw == nil) {
		return next.flaw
	}
	group := func(of *schema) string {
		metadata := of.Metadata
		if metadata == nil && of == next && len(older) > 0 {
			metadata = older[len(older)-1].Metadata
		}
		if metadata == nil || config.Group == "" {
			return ""
		}
		return metadata.Properties[config.Group]
	}
	for _, old := range slices.Backward(older) {
		if config.Level == "NONE" || group(old) != group(next) {
			continue
		}
		if old.Type != next.Type {
			return fmt.Errorf("it is %s, and version %d is %s", next.Type, old.Version, old.Type)
		}
		if reason := config.Level.Conflict(next.parsedSchema.Schema, old.parsedSchema.Schema, old.Version); reason != "" {
			return fmt.Errorf("this schema is incompatible: %.2000s (%s)", reason, config.Level)
		}
		if !config.Level.Transitive() {
			break
		}
	}
	return nil
}

// checkLimit counts a new version against its tenant.
func (s *schemaPlan) checkLimit(next *schema) error {
	home := tenantOf(s.tenantsByPrefix, nameOf(next.Subject))
	if home == nil || home.exempt && s.Plan.have.tenants[home.name] == nil {
		return nil
	}
	if _, counted := s.counts[home]; !counted {
		s.counts[home] = s.have.countIn(home)
	}
	s.counts[home]++
	if home.limits.exceeded(tenancy.Schemas, s.counts[home]) {
		return fmt.Errorf("this would give the tenant %s %d schemas, over its max.schemas", home.name, s.counts[home])
	}
	return nil
}
