package avro

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/registry/format"
)

// The bounds of one comparison. Through aliases and unions, each type of one
// schema can come to be compared with each of the other's.
const (
	maxSteps = 4_000_000
	maxStack = 20_000
)

// promotions gives, for a reader's type, the other types that it reads.
var promotions = map[string][]string{
	"long": {"int"}, "float": {"int", "long"}, "double": {"int", "long", "float"}, "string": {"bytes"}, "bytes": {"string"},
}

type pair struct{ reader, writer *node }

type comparison struct {
	steps, depth int
	answers      format.Answers[pair]
	// unions holds an index of each of the reader's unions.
	unions map[*node]map[branchKey][]*node
	// fatal is a reason that no other branch of a union makes up for.
	fatal error
}

// Reads gives the verdict of Java's SchemaCompatibility, except that it refuses a
// decimal whose scale changes: each old value would be off by a power of ten.
func (s *schema) Reads(writer format.Schema) error {
	c := comparison{unions: map[*node]map[branchKey][]*node{}}
	err := c.reads(s.root, writer.(*schema).root)
	if c.fatal != nil && !errors.Is(err, c.fatal) {
		return c.fatal
	}
	return err
}

func (c *comparison) reads(r, w *node) error {
	c.steps++
	if c.fatal == nil && (c.steps > maxSteps || c.depth > maxStack) {
		c.fatal = format.ErrTooComplex
	}
	if c.fatal != nil {
		return c.fatal
	}
	c.depth++
	defer func() { c.depth-- }()
	switch {
	case w.kind == "union":
		for _, branch := range w.branches {
			if err := c.reads(r, branch); err != nil {
				return err
			}
		}
		return nil
	case r.kind == "union":
		return c.union(r, w)
	case slices.Contains(promotions[r.kind], w.kind):
		return nil
	case r.kind != w.kind:
		return fmt.Errorf("written as %v, read as %v", w, r)
	case r.element != nil:
		return c.reads(r.element, w.element)
	case r.isNamed():
		return c.answers.Ask(pair{r, w}, func() error { return c.named(r, w) })
	}
	return sameScale(r, w)
}

// branchKey is something by which a branch may match a writer's type: a kind that
// has no name, a short name, or an alias.
type branchKey struct {
	kind, short string
	alias       name
}

func (c *comparison) index(union *node) map[branchKey][]*node {
	if index := c.unions[union]; index != nil {
		return index
	}
	index := map[branchKey][]*node{}
	for _, branch := range union.branches {
		keys := []branchKey{{kind: branch.kind, short: branch.name.short}}
		for _, kind := range promotions[branch.kind] {
			keys = append(keys, branchKey{kind: kind})
		}
		for _, alias := range branch.aliases {
			keys = append(keys, branchKey{kind: branch.kind, alias: alias})
		}
		for _, key := range keys {
			index[key] = append(index[key], branch)
		}
		c.steps += len(keys)
	}
	c.unions[union] = index
	return index
}

func (c *comparison) union(r, w *node) error {
	index := c.index(r)
	candidates := index[branchKey{kind: w.kind, short: w.name.short}]
	if w.isNamed() {
		candidates = slices.Concat(candidates, index[branchKey{kind: w.kind, alias: w.name}])
	}
	if len(candidates) == 0 {
		return fmt.Errorf("written as %v, for which the reader's union has no branch", w)
	}
	var err error
	for _, branch := range candidates {
		err = c.reads(branch, w)
		if err == nil || c.fatal != nil {
			break
		}
	}
	return err
}

func (c *comparison) named(r, w *node) error {
	c.steps += len(r.aliases) + len(r.symbols) + len(w.symbols)
	switch {
	case r.name.short != w.name.short && !slices.Contains(r.aliases, w.name):
		return fmt.Errorf("written as %v, read as %v, which has no alias for it", w, r)
	case r.kind == "record":
		for _, f := range r.fields {
			if err := c.field(f, w); err != nil {
				return format.Under("."+f.name, err)
			}
		}
		return nil
	case r.kind == "enum":
		return hasSymbols(r, w)
	case r.size != w.size:
		return fmt.Errorf("%v is written with %d bytes, and read with %d", r, w.size, r.size)
	}
	return sameScale(r, w)
}

var errNoDefault = errors.New("reader field has no default, and the writer lacks it")

func (c *comparison) field(f *field, writer *node) error {
	c.steps += 1 + len(f.aliases)
	written := writer.byName[f.name]
	for _, alias := range f.aliases {
		other := writer.byName[alias]
		if other != nil && written != nil {
			c.fatal = fmt.Errorf("the reader's field %q matches both %q and, by an alias, %q", f.name, written.name, alias)
			return c.fatal
		}
		if other != nil {
			written = other
		}
	}
	switch {
	case written != nil:
		return c.reads(f.typ, written.typ)
	case f.hasDefault:
		return nil
	}
	return errNoDefault
}

func hasSymbols(r, w *node) error {
	known := make(map[string]bool, len(r.symbols))
	for _, symbol := range r.symbols {
		known[symbol] = true
	}
	if r.defaultSymbol != nil && known[*r.defaultSymbol] {
		return nil
	}
	for _, symbol := range w.symbols {
		if !known[symbol] {
			return fmt.Errorf("the reader's %v lacks the symbol %q, and has no default", r, symbol)
		}
	}
	return nil
}

func sameScale(r, w *node) error {
	if r.logicalType() == "decimal" && w.logicalType() == "decimal" && r.count("scale") != w.count("scale") {
		return fmt.Errorf("a decimal is written with the scale %d, and read with %d, which changes its value", w.count("scale"), r.count("scale"))
	}
	return nil
}
