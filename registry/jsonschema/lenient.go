package jsonschema

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/registry/format"
)

// builder makes the nodes of a schema that the library refuses. Confluent's registry
// does not check a schema against its draft, so it may hold any such. A keyword whose
// value makes no sense is taken to be absent.
type builder struct {
	*documents
	nodes map[*format.Object]*node
	// missing is the first $ref of the schema itself that leads nowhere.
	missing string
}

// keywords reads those of one object.
type keywords struct {
	*builder
	values map[string]any
	at     place
}

// node returns nil for a value that is no schema.
func (b *builder) node(value any) *node {
	switch value := value.(type) {
	case bool:
		return &node{Bool: &value}
	case *format.Object:
		if b.nodes[value] == nil {
			b.nodes[value] = new(node)
			keywords{b, value.Values, b.places[value]}.fill(b.nodes[value])
		}
		return b.nodes[value]
	}
	return nil
}

func (k keywords) fill(n *node) {
	n.DraftVersion = k.at.draft
	n.Default = k.literal("default")
	n.Ref = k.reference("$ref")
	if n.Ref != nil && n.DraftVersion < 2019 {
		return
	}
	k.fillValues(n)
	k.fillObject(n)
	k.fillArray(n)
	n.AllOf, n.AnyOf, n.OneOf, n.Not = k.list("allOf"), k.list("anyOf"), k.list("oneOf"), k.schema("not")
	n.If = k.since(7).schema("if")
	if n.If != nil && k.values["if"] != false {
		n.Then = k.schema("then")
	}
	if n.If != nil && k.values["if"] != true {
		n.Else = k.schema("else")
	}
	n.RecursiveRef = k.since(2019).reference("$recursiveRef")
	if target := k.since(2020).reference("$dynamicRef"); target != nil {
		n.DynamicRef = &jsonschema.DynamicRef{Ref: target}
	}
}

func (k keywords) fillValues(n *node) {
	types := new(jsonschema.Types)
	for _, name := range texts(append(k.items("type"), k.values["type"])) {
		types.Add(name)
	}
	if !types.IsEmpty() {
		n.Types = types
	}
	if values, ok := format.Unordered(k.values["enum"]).([]any); ok {
		n.Enum = &jsonschema.Enum{Values: values}
	}
	n.Const = k.since(6).literal("const")
	n.Minimum, n.ExclusiveMinimum = k.bound("minimum", "exclusiveMinimum")
	n.Maximum, n.ExclusiveMaximum = k.bound("maximum", "exclusiveMaximum")
	if step := k.number("multipleOf"); step != nil && step.Sign() > 0 {
		n.MultipleOf = step
	}
	n.MinLength, n.MaxLength = k.count("minLength"), k.count("maxLength")
	if text, ok := k.values["pattern"].(string); ok {
		n.Pattern = pattern{text}
	}
}

func (k keywords) fillObject(n *node) {
	n.MinProperties, n.MaxProperties = k.count("minProperties"), k.count("maxProperties")
	n.Required = texts(k.items("required"))
	n.Properties = members(k, "properties", k.nodeOrAnything)
	for text, schema := range members(k, "patternProperties", k.nodeOrAnything) {
		if n.PatternProperties == nil {
			n.PatternProperties = map[jsonschema.Regexp]*node{}
		}
		n.PatternProperties[pattern{text}] = schema
	}
	n.AdditionalProperties = k.additional("additionalProperties")
	n.PropertyNames = k.since(6).schema("propertyNames")
	n.Dependencies = members(k, "dependencies", func(value any) any {
		if names, ok := value.([]any); ok {
			return texts(names)
		}
		return k.nodeOrAnything(value)
	})
	modern := k.since(2019)
	n.DependentSchemas = members(modern, "dependentSchemas", k.nodeOrAnything)
	n.DependentRequired = members(modern, "dependentRequired", func(value any) []string {
		names, _ := value.([]any)
		return texts(names)
	})
	n.UnevaluatedProperties = modern.schema("unevaluatedProperties")
}

func (k keywords) fillArray(n *node) {
	n.MinItems, n.MaxItems = k.count("minItems"), k.count("maxItems")
	n.UniqueItems = k.values["uniqueItems"] == true
	n.PrefixItems = k.since(2020).list("prefixItems")
	switch first, each := k.list("items"), k.schema("items"); {
	case first != nil:
		n.Items, n.AdditionalItems = first, k.additional("additionalItems")
	case n.DraftVersion >= 2020:
		n.Items2020 = each
	case each != nil:
		n.Items = each
	}
	n.Contains = k.since(6).schema("contains")
	modern := k.since(2019)
	if n.Contains != nil {
		n.MinContains, n.MaxContains = modern.count("minContains"), modern.count("maxContains")
	}
	n.UnevaluatedItems = modern.schema("unevaluatedItems")
}

// since hides all keywords in the drafts before the given one.
func (k keywords) since(draft int) keywords {
	if k.at.draft < draft {
		k.values = nil
	}
	return k
}

// reference gives a $ref that leads nowhere a schema that only the same $ref
// matches. Confluent's registry may have fetched it, and this one never does.
func (k keywords) reference(key string) *node {
	ref, ok := k.values[key].(string)
	if !ok {
		return nil
	}
	if target := k.node(k.resolve(k.at, ref)); target != nil {
		return target
	}
	if k.missing == "" && k.at.document == k.root {
		k.missing = ref
	}
	return &node{Const: new(any(map[string]any{"$ref": ref}))}
}

func (k keywords) schema(key string) *node { return k.node(k.values[key]) }

func (k keywords) nodeOrAnything(value any) *node {
	if n := k.node(value); n != nil {
		return n
	}
	return new(node)
}

// additional reads a keyword that the library keeps as a boolean or a node.
func (k keywords) additional(key string) any {
	switch value := k.values[key].(type) {
	case bool:
		return value
	case *format.Object:
		return k.node(value)
	}
	return nil
}

func (k keywords) items(key string) []any {
	items, _ := k.values[key].([]any)
	return slices.Clip(items)
}

func (k keywords) list(key string) (nodes []*node) {
	for _, item := range k.items(key) {
		nodes = append(nodes, k.nodeOrAnything(item))
	}
	return nodes
}

func members[T any](k keywords, key string, read func(any) T) map[string]T {
	object, ok := k.values[key].(*format.Object)
	if !ok {
		return nil
	}
	all := map[string]T{}
	for _, name := range object.Keys {
		all[name] = read(object.Values[name])
	}
	return all
}

func texts(items []any) (list []string) {
	for _, item := range items {
		if text, ok := item.(string); ok {
			list = append(list, text)
		}
	}
	return list
}

func (k keywords) literal(key string) *any {
	value, given := k.values[key]
	if !given {
		return nil
	}
	return new(format.Unordered(value))
}

func (k keywords) number(key string) *big.Rat {
	if n, ok := k.values[key].(json.Number); ok {
		return rational(n)
	}
	return nil
}

// bound also reads draft 4's form, in which the exclusive keyword is a boolean.
func (k keywords) bound(inclusive, exclusive string) (_, _ *big.Rat) {
	if k.values[exclusive] == true {
		return nil, k.number(inclusive)
	}
	return k.number(inclusive), k.number(exclusive)
}

func (k keywords) count(key string) *int {
	n := k.number(key)
	if n == nil {
		return nil
	}
	count, err := strconv.Atoi(n.RatString())
	if err != nil {
		return nil
	}
	return &count
}
