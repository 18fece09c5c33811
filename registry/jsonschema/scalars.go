package jsonschema

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"unicode/utf8"
)

// bound is one of the four keywords that limit a number.
type bound struct {
	keyword string
	of      func(*node) *big.Rat
	// side is 1 if numbers lie above the bound, and -1 if below.
	side      int
	exclusive bool
}

var bounds = []bound{
	{"minimum", func(n *node) *big.Rat { return n.Minimum }, 1, false},
	{"exclusiveMinimum", func(n *node) *big.Rat { return n.ExclusiveMinimum }, 1, true},
	{"maximum", func(n *node) *big.Rat { return n.Maximum }, -1, false},
	{"exclusiveMaximum", func(n *node) *big.Rat { return n.ExclusiveMaximum }, -1, true},
}

// keeps reports whether numbers that stop at edge stay within the limit of b.
func (b bound) keeps(limit, edge *big.Rat, edgeExcluded bool) bool {
	margin := edge.Cmp(limit) * b.side
	return margin > 0 || margin == 0 && (edgeExcluded || !b.exclusive)
}

func (b bound) keptBy(limit *big.Rat, w *node, k kind) bool {
	return slices.ContainsFunc(bounds, func(written bound) bool {
		edge, excluded := written.of(w), written.exclusive
		if edge == nil || written.side != b.side {
			return false
		}
		if excluded && k == integer && edge.IsInt() {
			edge, excluded = new(big.Rat).Add(edge, big.NewRat(int64(b.side), 1)), false
		}
		return b.keeps(limit, edge, excluded)
	})
}

func tighter(keyword string, limit any) error {
	return fmt.Errorf("the reader has %s %v, which the writer does not keep to", keyword, limit)
}

func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
}

func (c *comparison) acceptsNumber(r *node, s shape) error {
	var only *big.Rat
	if s.only != nil {
		only = rational(s.only.value.(json.Number))
	}
	for _, b := range bounds {
		limit := b.of(r)
		if limit == nil || only != nil && b.keeps(limit, only, false) {
			continue
		}
		if !slices.ContainsFunc(s.parts, func(w *node) bool { return b.keptBy(limit, w, s.kind) }) {
			return tighter(b.keyword, decimal(limit))
		}
	}
	divides := func(n *big.Rat) bool { return n != nil && new(big.Rat).Quo(n, r.MultipleOf).IsInt() }
	if r.MultipleOf == nil || divides(only) || s.kind == integer && divides(big.NewRat(1, 1)) ||
		slices.ContainsFunc(s.parts, func(w *node) bool { return divides(w.MultipleOf) }) {
		return nil
	}
	return tighter("multipleOf", decimal(r.MultipleOf))
}

// keepsSize checks a pair of keywords such as minLength and maxLength. size is
// known if there is only one value.
func keepsSize(unit string, r *node, s shape, size int, limits func(*node) (least, most *int)) error {
	least, most := limits(r)
	if least != nil && *least > 0 && (s.only == nil || size < *least) &&
		!slices.ContainsFunc(s.parts, func(w *node) bool { n, _ := limits(w); return n != nil && *n >= *least }) {
		return tighter("min"+unit, *least)
	}
	if most != nil && (s.only == nil || size > *most) &&
		!slices.ContainsFunc(s.parts, func(w *node) bool { _, n := limits(w); return n != nil && *n <= *most }) {
		return tighter("max"+unit, *most)
	}
	return nil
}

// onlyValue returns the one value of s, or the zero value.
func onlyValue[T any](s shape) (value T) {
	if s.only != nil {
		return s.only.value.(T)
	}
	return value
}

func (c *comparison) acceptsString(r *node, s shape) error {
	only := onlyValue[string](s)
	c.spend(len(only) / 256)
	err := keepsSize("Length", r, s, utf8.RuneCountInString(only), func(n *node) (_, _ *int) { return n.MinLength, n.MaxLength })
	if err != nil || r.Pattern == nil || c.shared(r, s, "Pattern") {
		return err
	}
	if s.only != nil {
		if matches, _ := c.match(r.Pattern, only); matches {
			return nil
		}
	}
	if slices.ContainsFunc(s.parts, func(w *node) bool { return w.Pattern != nil }) {
		return undecided("the reader's pattern is not the writer's")
	}
	return tighter("the pattern", r.Pattern)
}
