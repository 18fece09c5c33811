package jsonschema

import (
	"slices"

	"github.com/sluice/sluice/registry/format"
)

// shape is a set of values that a writer may produce: those of one kind that
// satisfy all of parts and none of excluded.
type shape struct {
	kind kind
	// only, if set, is the one value in question.
	only            *literal
	parts, excluded []*node
	// ofAnyOf and ofOneOf say that the writer chose these values among several branches.
	ofAnyOf, ofOneOf bool
}

// dynamicTarget returns where a $dynamicRef or a $recursiveRef first leads, or nil.
// It is compared as a $ref to there, as Confluent's registry does.
func dynamicTarget(n *node) *node {
	if n.DynamicRef != nil {
		return n.DynamicRef.Ref
	}
	return n.RecursiveRef
}

// conjuncts returns the schemas that each value of n must satisfy too.
func conjuncts(n *node) []*node {
	return slices.Concat(n.AllOf, present(n.Ref), present(dynamicTarget(n)))
}

// target follows a $ref of the drafts in which it hides the keywords beside it.
func (c *comparison) target(s *node) *node {
	for s.Ref != nil && s.DraftVersion < 2019 && c.spend(1) {
		s = s.Ref
	}
	return s
}

// choice is an anyOf or a oneOf.
type choice struct {
	branches  []*node
	exclusive bool
}

// eachShape divides the values that satisfy all of writer into shapes, and
// returns the first error of visit.
func (c *comparison) eachShape(writer []*node, visit func(shape) error) error {
	return c.divide(shape{}, writer, nil, visit)
}

func (c *comparison) divide(s shape, pending []*node, choices []choice, visit func(shape) error) error {
	if !c.enter() {
		return format.ErrTooComplex
	}
	defer c.leave()
	s.parts, s.excluded, pending, choices = slices.Clip(s.parts), slices.Clip(s.excluded), slices.Clip(pending), slices.Clip(choices)
	for ; len(pending) > 0; pending = pending[1:] {
		part := c.target(pending[0])
		switch {
		case !c.spend(1 + len(s.parts) + len(part.AllOf)):
			return format.ErrTooComplex
		case part.Bool != nil && !*part.Bool:
			return nil
		case slices.Contains(s.parts, part):
			continue
		}
		s.parts, pending = append(s.parts, part), append(pending, conjuncts(part)...)
		if part.Not != nil {
			s.excluded = append(s.excluded, part.Not)
		}
		if len(part.AnyOf) > 0 {
			choices = append(choices, choice{part.AnyOf, false})
		}
		if len(part.OneOf) > 0 {
			choices = append(choices, choice{part.OneOf, true})
		}
	}
	if len(choices) == 0 {
		return c.byKind(s, visit)
	}
	first := choices[0]
	if first.exclusive {
		s.ofOneOf = true
	} else if len(first.branches) > 1 {
		s.ofAnyOf = true
	}
	for _, branch := range first.branches {
		if err := c.divide(s, []*node{branch}, choices[1:], visit); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) byKind(whole shape, visit func(shape) error) error {
	var listed *literals
	for _, part := range whole.parts {
		listed = c.literalsOf(part)
		if listed != nil {
			break
		}
	}
	try := func(k kind, only *literal) error {
		s := whole
		s.kind, s.only = k, only
		if !c.spend(1 + len(s.parts)) {
			return format.ErrTooComplex
		}
		if slices.ContainsFunc(s.parts, func(part *node) bool { return c.rulesOut(part, s) }) {
			return nil
		}
		return visit(s)
	}
	if listed != nil {
		for _, l := range listed.list {
			if err := try(l.kind, l); err != nil {
				return err
			}
		}
		return nil
	}
	for k := null; k <= object; k++ {
		if err := try(k, nil); err != nil {
			return err
		}
	}
	return nil
}

// rulesOut reports whether the type, enum or const of n refuses all of s.
func (c *comparison) rulesOut(n *node, s shape) bool {
	if !s.kind.allowedBy(n) {
		return true
	}
	listed := c.literalsOf(n)
	return listed != nil && s.only != nil && !listed.has[s.only.spelled]
}

// disjoint reports whether n is known to refuse every value of s.
func (c *comparison) disjoint(n *node, s shape) bool {
	if !c.enter() {
		return false
	}
	defer c.leave()
	n = c.target(n)
	refuses := func(n *node) bool { return c.disjoint(n, s) }
	allRefuse := func(branches []*node) bool {
		return len(branches) > 0 && !slices.ContainsFunc(branches, func(b *node) bool { return !refuses(b) })
	}
	return n.Bool != nil && !*n.Bool || c.rulesOut(n, s) ||
		slices.ContainsFunc(conjuncts(n), refuses) || allRefuse(n.AnyOf) || allRefuse(n.OneOf) ||
		s.kind == object && c.disjointObjects(n, s) ||
		slices.ContainsFunc(s.excluded, func(other *node) bool { return c.same(n, other) })
}

// disjointObjects looks for a property that must be there, and on which the two differ.
func (c *comparison) disjointObjects(n *node, s shape) bool {
	names := slices.Clip(n.Required)
	for _, part := range s.parts {
		names = append(names, part.Required...)
	}
	return c.spend(len(names)) && slices.ContainsFunc(names, func(name string) bool {
		theirs, _ := c.forProperty(n, name)
		return c.eachShape(c.writtenProperty(s, name), func(value shape) error {
			if slices.ContainsFunc(theirs, func(n *node) bool { return c.disjoint(n, value) }) {
				return nil
			}
			return errOverlap
		}) == nil
	})
}
