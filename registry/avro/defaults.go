package avro

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// maxDefaultSteps bounds the values and bytes of all defaults, written out.
const maxDefaultSteps = 4 << 20

// defaults measures a schema's defaults before the library encodes them. One that
// leaves out a field takes that field's default, so their size can double with
// each level of records. It works on types in the form of normalType.
type defaults struct {
	records map[string][]map[string]any
	fields  []map[string]any
	steps   int
}

func checkDefaults(docs []any) error {
	d := defaults{records: map[string][]map[string]any{}}
	for _, doc := range docs {
		if err := d.collect(normalType(doc, "")); err != nil {
			return err
		}
	}
	for _, field := range d.fields {
		if !d.expand(field["type"], field["default"], 0) {
			return fmt.Errorf("field %q: with those of the fields that it leaves out, its default is endless or larger than %d MiB", field["name"], maxDefaultSteps>>20)
		}
	}
	return nil
}

func (d *defaults) collect(node any) error {
	inner, _ := node.([]any)
	if node, ok := node.(map[string]any); ok {
		inner = []any{node["type"], node["items"], node["values"]}
		name, _ := node["name"].(string)
		fields, _ := node["fields"].([]any)
		for _, field := range fields {
			field, _ := field.(map[string]any)
			// The library would take the field itself for the type, as no serializer does.
			if field["fields"] != nil || field["symbols"] != nil || field["items"] != nil || field["values"] != nil || field["size"] != nil {
				if kind, _ := field["type"].(string); complexKinds[kind[strings.LastIndexByte(kind, '.')+1:]] {
					return fmt.Errorf(`field %q: the definition of its type belongs in an object of its own, under "type"`, field["name"])
				}
			}
			d.records[name], d.fields, inner = append(d.records[name], field), append(d.fields, field), append(inner, field["type"])
		}
	}
	for _, each := range inner {
		if err := d.collect(each); err != nil {
			return err
		}
	}
	return nil
}

var complexKinds = map[string]bool{"record": true, "error": true, "enum": true, "fixed": true, "array": true, "map": true}

// expand reports whether a value of a type keeps within the bounds. It counts
// every branch of a union, since the library tries each.
func (d *defaults) expand(node, value any, depth int) bool {
	text, _ := value.(string)
	if d.steps += 1 + len(text); d.steps > maxDefaultSteps || depth > 2*format.MaxDepth {
		return false
	}
	ok := true
	visit := func(node, value any) { ok = ok && d.expand(node, value, depth+1) }
	members, isObject := value.(map[string]any)
	switch node := node.(type) {
	case []any:
		for _, branch := range node {
			visit(branch, value)
		}
	case map[string]any:
		items, _ := value.([]any)
		for _, item := range items {
			visit(node["items"], item)
		}
		for key, member := range members {
			d.steps += len(key)
			visit(node["values"], member)
		}
		if node["type"] == "record" || node["type"] == "error" {
			visit(node["name"], value)
		} else {
			visit(node["type"], value)
		}
	case string:
		fields := d.records[node]
		if fields == nil { // A short name may also be that of a type with no namespace.
			fields = d.records[node[max(strings.LastIndexByte(node, '.'), 0):]]
		}
		for i := 0; ok && isObject && i < len(fields); i++ {
			name, _ := fields[i]["name"].(string)
			member, given := members[name]
			if !given {
				member = fields[i]["default"]
			}
			visit(fields[i]["type"], member)
		}
	}
	return ok
}
