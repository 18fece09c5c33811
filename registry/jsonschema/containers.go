package jsonschema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/registry/format"
)

var (
	nothing = &node{Bool: new(false)}
	anyName = func() *node {
		n := &node{Types: new(jsonschema.Types)}
		n.Types.Add("string")
		return n
	}()
)

// asNode reads a keyword that is a schema or a boolean. Nil allows anything.
func asNode(keyword any) *node {
	if keyword == false {
		return nothing
	}
	n, _ := keyword.(*node)
	return n
}

// evaluatesElsewhere reports whether other schemas apply to the value of n itself.
// If none does, unevaluatedProperties means what additionalProperties does.
func evaluatesElsewhere(n *node) bool {
	return n.Ref != nil || n.DynamicRef != nil || n.RecursiveRef != nil || n.If != nil || n.Contains != nil ||
		len(n.AllOf)+len(n.AnyOf)+len(n.OneOf)+len(n.DependentSchemas)+len(n.Dependencies) > 0
}

func otherProperties(n *node) *node {
	if n.AdditionalProperties == nil && !evaluatesElsewhere(n) {
		return n.UnevaluatedProperties
	}
	return asNode(n.AdditionalProperties)
}

func patterns(n *node) []jsonschema.Regexp {
	return slices.SortedFunc(maps.Keys(n.PatternProperties), func(a, b jsonschema.Regexp) int { return strings.Compare(a.String(), b.String()) })
}

// forProperty returns schemas that n is sure to apply to a property, and whether
// those are all.
func (c *comparison) forProperty(n *node, name string) (schemas []*node, all bool) {
	if named := n.Properties[name]; named != nil {
		schemas = append(schemas, named)
	}
	all = c.spend(1 + len(n.PatternProperties))
	if !all {
		return schemas, false
	}
	for _, p := range patterns(n) {
		matches, known := c.match(p, name)
		all = all && known
		if matches {
			schemas = append(schemas, n.PatternProperties[p])
		}
	}
	if other := otherProperties(n); all && len(schemas) == 0 && other != nil {
		schemas = append(schemas, other)
	}
	return schemas, all
}

func (c *comparison) writtenProperty(s shape, name string) (schemas []*node) {
	for _, w := range s.parts {
		own, _ := c.forProperty(w, name)
		schemas = append(schemas, own...)
	}
	return schemas
}

func (c *comparison) acceptsObject(r *node, s shape) error {
	if err := keepsSize("Properties", r, s, len(onlyValue[map[string]any](s)), func(n *node) (_, _ *int) { return n.MinProperties, n.MaxProperties }); err != nil {
		return err
	}
	required, named := map[string]bool{}, map[string]*node{}
	maps.Copy(named, r.Properties)
	var nameRules []*node
	for _, w := range s.parts {
		if !c.spend(len(w.Required) + len(w.Properties)) {
			return format.ErrTooComplex
		}
		for _, name := range w.Required {
			required[name] = true
		}
		maps.Copy(named, w.Properties)
		if w.PropertyNames != nil {
			nameRules = append(nameRules, w.PropertyNames)
		}
	}
	c.spend(len(r.Required) + len(named))
	for _, name := range r.Required {
		if !required[name] && !c.hasDefault(r.Properties[name]) {
			return under(name, errors.New("the reader requires this property and has no default for it, while the writer may leave it out"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if err := c.acceptsProperty(r, s, name); err != nil {
			return under(name, err)
		}
	}
	if err := c.acceptsUnnamed(r, s); err != nil {
		return err
	}
	if r.UnevaluatedProperties != nil && evaluatesElsewhere(r) && !c.keepsUnevaluated(r, s) {
		return undecided("the reader has unevaluatedProperties beside other subschemas")
	}
	if err := c.acceptsDependencies(r, s, required); err != nil {
		return err
	}
	return under("(names)", c.reads(r.PropertyNames, append(nameRules, anyName)))
}

// hasDefault also looks where a $ref leads, and beside it, where the library reads
// nothing before draft 2019-09.
func (c *comparison) hasDefault(n *node) bool {
	for ; n != nil && c.spend(1+len(n.Location)/16); n = n.Ref {
		address, pointer := locate(rootAddress(), n.Location)
		written, _ := follow(c.readerDocuments[address.String()], pointer).(*format.Object)
		if n.Default != nil || n.Location != "" && written != nil && slices.Contains(written.Keys, "default") {
			return true
		}
	}
	return false
}

func (c *comparison) acceptsProperty(r *node, s shape, name string) error {
	read, all := c.forProperty(r, name)
	if !all { // Any of them may apply.
		for _, p := range patterns(r) {
			if matches, known := c.match(p, name); matches || !known {
				read = append(read, r.PatternProperties[p])
			}
		}
		if r.Properties[name] == nil {
			read = append(read, otherProperties(r))
		}
	}
	written := c.writtenProperty(s, name)
	for _, n := range read {
		switch err := c.reads(n, written); {
		case err != nil && !all:
			return undecided("a pattern of the reader's patternProperties cannot be run")
		case err != nil && len(written) == 0:
			return errors.New(`the reader restricts this property, and the writer allows any value in it, as it lacks "additionalProperties": false`)
		case err != nil:
			return err
		}
	}
	return nil
}

// acceptsUnnamed checks the properties that neither side names.
func (c *comparison) acceptsUnnamed(r *node, s shape) error {
	for _, p := range patterns(r) {
		var written []*node
		for _, w := range s.parts {
			if own := w.PatternProperties[p]; own != nil {
				written = append(written, own)
			} else if other := otherProperties(w); other != nil && len(w.PatternProperties) == 0 {
				written = append(written, other)
			}
		}
		if err := c.reads(r.PatternProperties[p], written); err != nil {
			return under(fmt.Sprintf("(matching %s)", p), err)
		}
	}
	var written []*node
	for _, w := range s.parts {
		c.spend(len(w.PatternProperties))
		covered := !slices.ContainsFunc(patterns(w), func(p jsonschema.Regexp) bool { return r.PatternProperties[p] == nil })
		if other := otherProperties(w); other != nil && covered {
			written = append(written, other)
		}
	}
	return under("(other properties)", c.reads(otherProperties(r), written))
}

// items returns the schemas of an array's first items, and of the rest.
func items(n *node) (first []*node, rest *node) {
	first, rest = n.PrefixItems, n.Items2020
	covered := rest != nil
	switch old := n.Items.(type) {
	case *node:
		rest, covered = old, true
	case []*node:
		first, rest, covered = old, asNode(n.AdditionalItems), n.AdditionalItems != nil
	}
	if !covered && !evaluatesElsewhere(n) {
		rest = n.UnevaluatedItems
	}
	return first, rest
}

func itemAt(n *node, i int) *node {
	first, rest := items(n)
	if i < len(first) {
		return first[i]
	}
	return rest
}

func (c *comparison) acceptsArray(r *node, s shape) error {
	if err := keepsSize("Items", r, s, len(onlyValue[[]any](s)), func(n *node) (_, _ *int) { return n.MinItems, n.MaxItems }); err != nil {
		return err
	}
	switch {
	case r.UniqueItems && !c.shared(r, s, "UniqueItems"):
		return tighter("uniqueItems", true)
	case r.Contains != nil && !c.keepsContains(r, s):
		return undecided("the reader's contains is not the writer's")
	case r.UnevaluatedItems != nil && evaluatesElsewhere(r) && c.reads(r.UnevaluatedItems, nil) != nil:
		return undecided("the reader has unevaluatedItems beside other subschemas")
	}
	longest := 0
	for _, n := range append([]*node{r}, s.parts...) {
		first, _ := items(n)
		longest = max(longest, len(first))
	}
	for i := 0; i <= longest; i++ {
		if !c.spend(len(s.parts)) {
			return format.ErrTooComplex
		}
		var written []*node
		for _, w := range s.parts {
			if item := itemAt(w, i); item == nothing || w.MaxItems != nil && *w.MaxItems <= i {
				return nil
			} else if item != nil {
				written = append(written, item)
			}
		}
		step := "(items)"
		if i < longest {
			step = strconv.Itoa(i)
		}
		if err := c.reads(itemAt(r, i), written); err != nil {
			return under(step, err)
		}
	}
	return nil
}
