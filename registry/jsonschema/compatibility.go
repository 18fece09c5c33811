package jsonschema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// The bounds of one comparison. Combinations of anyOf grow exponentially.
const (
	maxSteps = 2_000_000
	maxStack = 8 * format.MaxDepth
)

var (
	errOverlap = errors.New("a value may satisfy both")
	errDiffer  = errors.New("the schemas differ")
)

type comparison struct {
	steps, depth int
	literals     map[*node]*literals
	programs     map[string]program
	// readerDocuments is for what the nodes leave out.
	readerDocuments map[string]any
	answers         format.Answers[question]
}

// question asks whether a is the same as b, or else whether a reads writer.
type question struct {
	a, b   *node
	writer string
}

func newComparison() *comparison {
	return &comparison{literals: map[*node]*literals{}, programs: map[string]program{}}
}

func (s *schema) Reads(other format.Schema) error {
	c := newComparison()
	c.readerDocuments = s.compiled
	err := c.reads(s.root, []*node{other.(*schema).root})
	if err != nil && c.steps > maxSteps {
		return format.ErrTooComplex
	}
	return err
}

func (c *comparison) spend(steps int) bool {
	c.steps += steps
	return c.steps <= maxSteps
}

func (c *comparison) enter() bool {
	if c.depth >= maxStack || !c.spend(1) {
		return false
	}
	c.depth++
	return true
}

func (c *comparison) leave() { c.depth-- }

func (c *comparison) ask(q question, decide func() error) error {
	if !c.enter() {
		return format.ErrTooComplex
	}
	defer c.leave()
	return c.answers.Ask(q, decide)
}

func under(step string, err error) error { return format.Under("/"+step, err) }

func undecided(why string) error { return fmt.Errorf("%w: %s", format.ErrUndecided, why) }

// reads returns nil if reader accepts every value that satisfies all of writer.
func (c *comparison) reads(reader *node, writer []*node) error {
	if reader == nil {
		return nil
	}
	var key []byte
	for _, w := range writer {
		key = fmt.Appendf(key, "%p", w)
	}
	return c.ask(question{a: reader, writer: string(key)}, func() error {
		if slices.ContainsFunc(writer, func(w *node) bool { return c.same(reader, w) }) {
			return nil
		}
		return c.eachShape(writer, func(s shape) error { return c.accepts(reader, s) })
	})
}

func (c *comparison) accepts(r *node, s shape) error {
	if !c.enter() {
		return format.ErrTooComplex
	}
	defer c.leave()
	r = c.target(r)
	switch listed := c.literalsOf(r); {
	case r.Bool != nil && !*r.Bool:
		return errors.New("the writer may have a value here, and the reader allows none")
	case c.isPart(r, s):
		return nil
	case !s.kind.allowedBy(r):
		return fmt.Errorf("the writer allows the type %s, and the reader only %v", s.kind.typeName(), r.Types)
	case listed != nil && s.only != nil && !listed.has[s.only.spelled]:
		return fmt.Errorf("the writer allows %.100s, and the reader does not", s.only.spelled)
	case listed != nil && s.only == nil && (s.kind != null || !listed.has["null"]) && (s.kind != boolean || !listed.has["true"] || !listed.has["false"]):
		return fmt.Errorf("the reader lists the values that it allows, and the writer allows any %s", s.kind.typeName())
	}
	var err error
	switch s.kind {
	case integer, fraction:
		err = c.acceptsNumber(r, s)
	case text:
		err = c.acceptsString(r, s)
	case array:
		err = c.acceptsArray(r, s)
	case object:
		err = c.acceptsObject(r, s)
	}
	if err != nil {
		return err
	}
	return c.acceptsCombined(r, s)
}

func (c *comparison) acceptsCombined(r *node, s shape) error {
	for _, each := range conjuncts(r) {
		if err := c.accepts(each, s); err != nil {
			return err
		}
	}
	if len(r.AnyOf) > 0 && !c.shared(r, s, "AnyOf") {
		if err := c.acceptsBranch("anyOf", r.AnyOf, s); err != nil {
			return err
		}
	}
	if len(r.OneOf) > 0 && !c.shared(r, s, "OneOf") {
		if err := c.acceptsBranch("oneOf", r.OneOf, s); err != nil {
			return err
		}
	}
	if r.Not != nil && !c.keepsNot(r, s) {
		return undecided("the reader's not may exclude what the writer allows")
	}
	if r.If != nil && !c.keepsCondition(r, s) {
		return undecided("the reader's if, then and else are not the writer's")
	}
	return nil
}

// acceptsBranch looks for one branch that takes all of s. Whether another takes
// some of it too matters only where an anyOf becomes a oneOf.
func (c *comparison) acceptsBranch(keyword string, branches []*node, s shape) error {
	exclusive := keyword == "oneOf" && s.ofAnyOf && !s.ofOneOf
	if !exclusive && slices.ContainsFunc(branches, func(b *node) bool { return c.isPart(b, s) }) {
		return nil
	}
	candidates := slices.DeleteFunc(slices.Clone(branches), func(b *node) bool { return c.disjoint(b, s) })
	switch {
	case len(candidates) == 0:
		return fmt.Errorf("the writer allows values of the type %s that no branch of the reader's %s does", s.kind.typeName(), keyword)
	case len(candidates) == 1:
		return c.accepts(candidates[0], s)
	case exclusive:
		return undecided("a value of the writer's anyOf may match two branches of the reader's oneOf")
	case slices.ContainsFunc(candidates, func(b *node) bool { return c.accepts(b, s) == nil }):
		return nil
	}
	return undecided(fmt.Sprintf("no one branch of the reader's %s takes each %s that the writer allows", keyword, s.kind.typeName()))
}

// isPart reports whether r is the same as one of the parts of s.
func (c *comparison) isPart(r *node, s shape) bool {
	return slices.ContainsFunc(s.parts, func(w *node) bool { return c.same(r, w) })
}

// shared reports whether one part of s has the same keywords as r.
func (c *comparison) shared(r *node, s shape, fields ...string) bool {
	return slices.ContainsFunc(s.parts, func(w *node) bool { return c.sameFields(r, w, fields) })
}

// constraints are the fields of a node that bear on what it accepts. Formats and
// content types are annotations.
var constraints = strings.Fields(`Bool Ref Types Not AllOf AnyOf OneOf If Then Else
	MaxProperties MinProperties Required PropertyNames Properties PatternProperties AdditionalProperties
	Dependencies DependentRequired DependentSchemas UnevaluatedProperties
	MinItems MaxItems UniqueItems Contains MinContains MaxContains Items AdditionalItems PrefixItems Items2020 UnevaluatedItems
	MinLength MaxLength Pattern Maximum Minimum ExclusiveMaximum ExclusiveMinimum MultipleOf`)

// same reports whether two schemas have the same constraints, all the way down.
func (c *comparison) same(a, b *node) bool {
	a, b = c.target(a), c.target(b)
	return c.ask(question{a: a, b: b}, func() error {
		if !c.sameLiterals(c.literalsOf(a), c.literalsOf(b)) || !c.sameFields(a, b, constraints) ||
			!c.sameValue(reflect.ValueOf(dynamicTarget(a)), reflect.ValueOf(dynamicTarget(b))) {
			return errDiffer
		}
		return nil
	}) == nil
}

func (c *comparison) sameLiterals(a, b *literals) bool {
	if a == nil || b == nil {
		return a == b
	}
	return len(a.has) == len(b.has) && c.spend(len(a.list)) && !slices.ContainsFunc(a.list, func(l *literal) bool { return !b.has[l.spelled] })
}

var fieldIndex = func() map[string]int {
	index := map[string]int{}
	for _, name := range constraints {
		field, _ := reflect.TypeFor[node]().FieldByName(name)
		index[name] = field.Index[0]
	}
	return index
}()

func (c *comparison) sameFields(a, b *node, fields []string) bool {
	x, y := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	return c.spend(len(fields)/8) && !slices.ContainsFunc(fields, func(name string) bool {
		return !c.sameValue(x.Field(fieldIndex[name]), y.Field(fieldIndex[name]))
	})
}

func (c *comparison) sameValue(x, y reflect.Value) bool {
	switch {
	case !x.IsValid() || !y.IsValid() || x.Type() != y.Type():
		return false
	case isEmpty(x) || isEmpty(y):
		return isEmpty(x) == isEmpty(y)
	case !c.spend(1):
		return false
	}
	switch x.Kind() {
	case reflect.Interface:
		return c.sameValue(x.Elem(), y.Elem())
	case reflect.Slice:
		same := x.Len() == y.Len()
		for i := 0; same && i < x.Len(); i++ {
			same = c.sameValue(x.Index(i), y.Index(i))
		}
		return same
	case reflect.Map:
		same := x.Len() == y.Len()
		for entry := x.MapRange(); same && entry.Next(); {
			same = c.sameValue(entry.Value(), y.MapIndex(entry.Key()))
		}
		return same
	}
	if a, ok := x.Interface().(*node); ok {
		return c.same(a, y.Interface().(*node))
	}
	return reflect.DeepEqual(x.Interface(), y.Interface())
}

// isEmpty reports whether a keyword is absent, or is a list or a map of nothing.
func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}
