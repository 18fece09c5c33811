package statefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/rest"
)

// schemaID is an id within the tenant and the context that share it.
type schemaID struct {
	prefix, context string
	id              int32
}

func (s *schemaPlan) idOf(of *schema) schemaID {
	return schemaID{prefixOf(s.tenantsByPrefix, of.Subject), contextOf(of.Subject), of.ID}
}

// errReported stands for a problem with another entry, which is not to be repeated.
var errReported = errors.New("another entry has a problem")

// place finds the version that an entry is, or adds one. It returns nil after a problem.
func (s *schemaPlan) place(ctx context.Context, v *version) *schema {
	if result, seen := s.placed[v]; seen {
		if result == nil && !s.failed[v] {
			s.addf(v.line, "subject %q: its references lead back to it", v.Subject)
			s.failed[v] = true
		}
		return result
	}
	s.placed[v] = nil
	result, err := s.findOrAdd(ctx, v)
	if err != nil && !errors.Is(err, errReported) {
		s.addf(v.line, "subject %q: %w", v.Subject, err)
	}
	s.placed[v], s.failed[v] = result, err != nil
	return result
}

func (s *schemaPlan) findOrAdd(ctx context.Context, v *version) (*schema, error) {
	entries := s.file.subjects[v.Subject].versions
	var earlier []*schema
	for _, e := range entries[:slices.Index(entries, v)] {
		earlier = append(earlier, s.place(ctx, e))
	}
	if slices.Contains(earlier, nil) {
		return nil, errReported
	}
	next := &schema{Document: v.Document, line: v.line}
	if err := s.pinReferences(ctx, next); err != nil {
		return nil, err
	}
	if err := s.parse(next); err != nil {
		return nil, err
	}
	found, err := s.find(ctx, next)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return next, s.add(ctx, next)
	}
	if i := slices.Index(earlier, found); i >= 0 {
		return nil, fmt.Errorf("this is the same schema as on line %d", entries[i].line)
	}
	if i := slices.IndexFunc(earlier, func(e *schema) bool { return e.Version > found.Version && e.line != 0 }); i >= 0 {
		return nil, fmt.Errorf("this is version %d already, so the new schema on line %d cannot come before it", found.Version, entries[i].line)
	}
	if v.ID != 0 && v.ID != found.ID || v.Version != 0 && v.Version != found.Version {
		return nil, fmt.Errorf("the registry has this schema as version %d with the id %d; %s", found.Version, found.ID, dropNumbers)
	}
	return found, nil
}

const dropNumbers = "remove id and version to leave them to the registry"

// pinReferences gives a version to each reference that lacks one, and places what they lead to.
func (s *schemaPlan) pinReferences(ctx context.Context, next *schema) error {
	next.References = slices.Clone(next.References)
	for i := range next.References {
		ref := &next.References[i]
		target := registry.Qualify(contextOf(next.Subject), ref.Subject)
		if prefixOf(s.tenantsByPrefix, target) != prefixOf(s.tenantsByPrefix, next.Subject) {
			return fmt.Errorf("its reference %q leads into another tenant's registry", ref.Name)
		}
		var entries []*version
		if declared := s.file.subjects[target]; declared != nil {
			entries = declared.versions
		}
		// Without a version, it is the nearest entry above, so that it stays when others are added below.
		above := slices.DeleteFunc(slices.Clone(entries), func(e *version) bool { return e.line >= next.line })
		if ref.Version == 0 && len(above) > 0 {
			entries = above
		}
		var last *schema
		for _, e := range entries {
			if ref.Version != 0 && last != nil && last.Version >= ref.Version {
				break
			}
			if last = s.place(ctx, e); last == nil {
				return errReported
			}
		}
		if last = cmp.Or(last, s.latest(target)); ref.Version == 0 && last != nil {
			ref.Version = last.Version
		}
	}
	return nil
}

func (s *schemaPlan) live(subject string) []*schema {
	return slices.DeleteFunc(slices.Clone(s.histories[subject]), (*schema).IsDeleted)
}

// latest returns nil for a subject with no live version.
func (s *schemaPlan) latest(subject string) *schema {
	if live := s.live(subject); len(live) > 0 {
		return live[len(live)-1]
	}
	return nil
}

// numbered returns nil if there is no such version.
func (s *schemaPlan) numbered(subject string, number int32) *schema {
	history := s.histories[subject]
	if i := slices.IndexFunc(history, func(old *schema) bool { return old.Version == number }); i >= 0 {
		return history[i]
	}
	return nil
}

func (s *schemaPlan) referent(from string, ref registry.Reference) *schema {
	return s.numbered(registry.Qualify(contextOf(from), ref.Subject), ref.Version)
}

// find returns the live version that has a schema already, or nil.
func (s *schemaPlan) find(ctx context.Context, next *schema) (*schema, error) {
	same := slices.DeleteFunc(s.live(next.Subject), func(old *schema) bool { return !isSame(next, old) })
	if next.ID != 0 && next.Version != 0 {
		// After an import, a subject can have one schema in several versions.
		if i := slices.IndexFunc(same, func(old *schema) bool { return old.Version == next.Version }); i >= 0 {
			return same[i], nil
		}
		same = slices.DeleteFunc(same, func(old *schema) bool { return old.line != 0 })
	}
	if len(same) == 0 && next.ID == 0 && next.Metadata == nil && next.RuleSet == nil { // It has inherited those.
		same = slices.DeleteFunc(s.live(next.Subject), func(old *schema) bool { return !hasSameText(next, old) })
	}
	if len(same) > 0 {
		return same[len(same)-1], nil
	}
	refersToNew := slices.ContainsFunc(next.References, func(ref registry.Reference) bool { return s.referent(next.Subject, ref).line != 0 })
	if next.ID != 0 || refersToNew || len(s.have.live(next.Subject)) == 0 {
		return nil, nil
	}
	// The registry may have normalized it, or added metadata.
	var found rest.Document
	err := s.have.call(ctx, http.MethodPost, pathOf("/subjects", next.Subject), nil, next.Document, &found)
	if hasStatus(err, http.StatusNotFound) || err == nil && found.Subject != next.Subject {
		return nil, nil
	}
	return s.numbered(next.Subject, found.Version), err
}
