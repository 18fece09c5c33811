package remote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/rest"
)

// place is a version of a subject.
type place struct {
	subject string
	number  int32
}

func (p place) compare(q place) int {
	return cmp.Or(strings.Compare(p.subject, q.subject), cmp.Compare(p.number, q.number))
}

func (p place) String() string { return fmt.Sprintf("version %d of %q", p.number, p.subject) }

func contextOf(subject string) string {
	context, _ := registry.SplitSubject(subject)
	return context
}

// versions holds all of a registry's, each marked as deleted or not.
type versions map[place]rest.Document

func (v versions) places() []place { return slices.SortedFunc(maps.Keys(v), place.compare) }

// referencesFirst returns the places so that each comes after those that it refers to.
func (v versions) referencesFirst() (order []place) {
	seen := map[place]bool{}
	var visit func(place)
	visit = func(at place) {
		d, exists := v[at]
		if !exists || seen[at] {
			return
		}
		seen[at] = true
		for _, ref := range d.References {
			visit(place{registry.Qualify(contextOf(at.subject), ref.Subject), ref.Version})
		}
		order = append(order, at)
	}
	for _, at := range v.places() {
		visit(at)
	}
	return order
}

const pageSize = 200

// list reads every page. A registry may give fewer than was asked for, or ignore the
// paging, so the end is a page with nothing new.
func list[T any, K comparable](ctx context.Context, a api, path string, query url.Values, key func(T) K) (map[K]T, error) {
	all := map[K]T{}
	paged := url.Values{"limit": {strconv.Itoa(pageSize)}}
	maps.Copy(paged, query)
	offset := 0
	for {
		paged.Set("offset", strconv.Itoa(offset))
		var page []T
		if err := a.get(ctx, path, paged, &page); err != nil {
			return nil, fmt.Errorf("list %s: %w", path, err)
		}
		before := len(all)
		for _, item := range page {
			all[key(item)] = item
		}
		if len(all) == before {
			return all, nil
		}
		offset += len(page)
	}
}

func itself[T any](item T) T { return item }

func (a api) contexts(ctx context.Context) ([]string, error) {
	names, err := list(ctx, a, "/contexts", nil, itself[string])
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return nil, err
	}
	contexts := []string{registry.DefaultContext}
	for name := range names {
		context, err := registry.ParseContext(name)
		if err != nil {
			return nil, err
		}
		if context != registry.FallbackContext {
			contexts = append(contexts, context)
		}
	}
	slices.Sort(contexts)
	return slices.Compact(contexts), nil
}

// versions lists each context twice, since Confluent's registry does not say which
// of the versions that it lists are soft-deleted.
func (a api) versions(ctx context.Context, contexts []string) (versions, error) {
	placeOf := func(d rest.Document) place { return place{registry.Qualify("", d.Subject), d.Version} }
	found := versions{}
	for _, context := range contexts {
		all, err := list(ctx, a, "/schemas", url.Values{"subjectPrefix": {context}, "deleted": {"true"}, "aliases": {"true"}}, placeOf)
		if err != nil {
			return nil, err
		}
		live, err := list(ctx, a, "/schemas", url.Values{"subjectPrefix": {context}}, placeOf)
		if err != nil {
			return nil, err
		}
		for at, d := range all {
			// An alias brings in the versions of the subject that it leads to, from any context.
			d.Aliases = slices.Concat(found[at].Aliases, d.Aliases)
			d.Deleted = found[at].Deleted
			_, isLive := live[at]
			if contextOf(at.subject) == context {
				d.Deleted = new(!isLive)
			}
			found[at] = d
		}
	}
	return found, nil
}

// checkComplete guards against a listing that stops short without saying so.
func (a api) checkComplete(ctx context.Context, found versions, settings map[string]settings) error {
	withDeleted := url.Values{"deleted": {"true"}}
	subjects, err := list(ctx, a, "/subjects", withDeleted, itself[string])
	if err != nil {
		return err
	}
	for _, subject := range slices.Sorted(maps.Keys(subjects)) {
		// An alias answers with the versions of another subject.
		if alias, _ := settings[subject]["alias"].(string); alias != "" {
			continue
		}
		numbers, err := list(ctx, a, versionsPath(subject), withDeleted, itself[int32])
		if err != nil {
			return err
		}
		for _, number := range slices.Sorted(maps.Keys(numbers)) {
			at := place{registry.Qualify(registry.DefaultContext, subject), number}
			if _, listed := found[at]; !listed {
				return fmt.Errorf("it has %v, but leaves that out of its list of schemas", at)
			}
		}
	}
	return nil
}

// highestIDs returns, by context, the highest id that was ever handed out, as far
// as the registry tells. Records may carry ids of schemas that it has since removed.
func (a api) highestIDs(ctx context.Context, found versions) (map[string]int32, error) {
	highest := map[string]int32{}
	for at, d := range found {
		highest[contextOf(at.subject)] = max(highest[contextOf(at.subject)], d.ID)
	}
	for context, id := range highest {
		d, err := a.byID(ctx, context, id)
		if err != nil {
			return nil, err
		}
		highest[context] = max(id, d.MaxID)
	}
	return highest, nil
}

func (a api) byID(ctx context.Context, context string, id int32) (d rest.Document, err error) {
	query := url.Values{"fetchMaxId": {"true"}}
	if context != registry.DefaultContext {
		query.Set("subject", context)
	}
	if err := a.get(ctx, fmt.Sprint("/schemas/ids/", id), query, &d); err != nil {
		return d, fmt.Errorf("get schema %d: %w", id, err)
	}
	return d, nil
}

// settings holds a scope's, by the names under which they are read.
type settings map[string]any

// settings returns those of each context, subject and alias that has any. A context
// gets what is in force in it, which may come from the registry's own configuration.
func (a api) settings(ctx context.Context, contexts []string, found versions) (map[string]settings, error) {
	queries := map[string]url.Values{}
	for at, d := range found {
		for _, subject := range append([]string{at.subject}, d.Aliases...) {
			queries[subject] = nil
		}
	}
	for _, context := range contexts {
		queries[context] = url.Values{"defaultToGlobal": {"true"}}
	}
	all := map[string]settings{}
	for scope, query := range queries {
		var own settings
		err := a.get(ctx, scoped("/config", scope), query, &own)
		if err == nil {
			all[scope] = own
		} else if !hasStatus(err, http.StatusNotFound) {
			return nil, fmt.Errorf("get the settings of %q: %w", scope, err)
		}
	}
	// Older registries know no such context, and newer ones answer with the default level if it has no settings.
	var fallback settings
	err := a.get(ctx, scoped("/config", registry.FallbackContext), nil, &fallback)
	if err != nil && !isRefusal(err) {
		return nil, fmt.Errorf("get the settings of %q: %w", registry.FallbackContext, err)
	}
	if len(fallback) > 1 || len(fallback) == 1 && fallback[levelSetting] != string(registry.DefaultLevel) {
		all[registry.FallbackContext] = fallback
	}
	return all, nil
}

const levelSetting = "compatibilityLevel"
