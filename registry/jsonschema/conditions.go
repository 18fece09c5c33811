package jsonschema

import (
	"errors"
	"maps"
	"slices"
)

// The keywords here resist a comparison by sets of values. Each is proved by a part
// of the writer that has the same keyword, and is at least as strict in it.

func (c *comparison) keepsNot(r *node, s shape) bool {
	return c.disjoint(r.Not, s) || slices.ContainsFunc(s.excluded, func(excluded *node) bool {
		return c.reads(excluded, []*node{r.Not}) == nil
	})
}

// present returns a keyword's schema as a list, which is empty without the keyword.
func present(n *node) []*node {
	if n == nil {
		return nil
	}
	return []*node{n}
}

func (c *comparison) keepsCondition(r *node, s shape) bool {
	holds := func(branch *node) bool { return branch == nil || c.accepts(branch, s) == nil }
	follows := func(branch func(*node) *node) bool {
		return holds(branch(r)) || slices.ContainsFunc(s.parts, func(w *node) bool {
			return w.If != nil && c.same(r.If, w.If) && c.reads(branch(r), present(branch(w))) == nil
		})
	}
	thenIsSafe := follows(func(n *node) *node { return n.Then }) || c.disjoint(r.If, s)
	return thenIsSafe && (follows(func(n *node) *node { return n.Else }) || holds(r.If))
}

func (c *comparison) keepsContains(r *node, s shape) bool {
	least := func(n *node) int {
		if n.MinContains == nil {
			return 1
		}
		return *n.MinContains
	}
	return slices.ContainsFunc(s.parts, func(w *node) bool {
		switch {
		case w.Contains == nil || least(w) < least(r):
			return false
		case r.MaxContains == nil:
			return c.reads(r.Contains, []*node{w.Contains}) == nil
		}
		return w.MaxContains != nil && *w.MaxContains <= *r.MaxContains && c.same(r.Contains, w.Contains)
	})
}

// dependency is what an object must also satisfy if it has some property.
type dependency struct {
	required []string
	schemas  []*node
}

func (c *comparison) dependencies(nodes ...*node) map[string]dependency {
	all := map[string]dependency{}
	add := func(name string, required []string, schema *node) {
		c.spend(1 + len(required))
		all[name] = dependency{append(all[name].required, required...), append(all[name].schemas, present(schema)...)}
	}
	for _, n := range nodes {
		for name, either := range n.Dependencies {
			required, _ := either.([]string)
			add(name, required, asNode(either))
		}
		for name, required := range n.DependentRequired {
			add(name, required, nil)
		}
		for name, schema := range n.DependentSchemas {
			add(name, nil, schema)
		}
	}
	return all
}

// acceptsDependencies is given the properties that the writer always has.
func (c *comparison) acceptsDependencies(r *node, s shape, required map[string]bool) error {
	read := c.dependencies(r)
	if len(read) == 0 {
		return nil
	}
	written := c.dependencies(s.parts...)
	for _, name := range slices.Sorted(maps.Keys(read)) {
		if c.reads(nothing, c.writtenProperty(s, name)) == nil {
			continue // The writer never has this property.
		}
		alsoWritten := map[string]bool{name: true}
		for _, other := range written[name].required {
			alsoWritten[other] = true
		}
		if slices.ContainsFunc(read[name].required, func(other string) bool { return !required[other] && !alsoWritten[other] }) {
			return under(name, errors.New("the reader requires other properties with this one, and the writer does not"))
		}
		for _, schema := range read[name].schemas {
			if c.reads(schema, written[name].schemas) != nil {
				return under(name, undecided("the reader's schema that depends on this property is not the writer's"))
			}
		}
	}
	return nil
}

// keepsUnevaluated looks for a writer that is as strict about unevaluated
// properties, and evaluates none that the reader does not.
func (c *comparison) keepsUnevaluated(r *node, s shape) bool {
	if c.reads(r.UnevaluatedProperties, nil) == nil {
		return true
	}
	read := map[string]bool{}
	c.evaluated(r, read, map[*node]bool{})
	return slices.ContainsFunc(s.parts, func(w *node) bool {
		written := map[string]bool{}
		if w.UnevaluatedProperties == nil || !c.evaluated(w, written, map[*node]bool{}) {
			return false
		}
		maps.DeleteFunc(written, func(name string, _ bool) bool { return read[name] })
		return len(written) == 0 && c.reads(r.UnevaluatedProperties, []*node{w.UnevaluatedProperties}) == nil
	})
}

// evaluated adds the properties that n is sure to evaluate to names, and reports
// whether it evaluates no others, apart from by its own unevaluatedProperties.
func (c *comparison) evaluated(n *node, names map[string]bool, seen map[*node]bool) (complete bool) {
	if seen[n] {
		return true
	}
	seen[n] = true
	for name := range n.Properties {
		names[name] = true
	}
	complete = c.spend(1+len(n.Properties)) && n.If == nil && n.AdditionalProperties == nil &&
		len(n.AnyOf)+len(n.OneOf)+len(n.PatternProperties)+len(n.DependentSchemas)+len(n.Dependencies) == 0
	for _, part := range conjuncts(n) {
		complete = c.evaluated(part, names, seen) && part.UnevaluatedProperties == nil && complete
	}
	return complete
}
