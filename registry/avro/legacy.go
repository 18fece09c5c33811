package avro

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// LegacyIdentity spells every name in full and every plain type as a string, since
// libraries differ there when they print a schema. Unlike Avro's Parsing
// Canonical Form it keeps defaults, docs, aliases and logical types.
func (s *schema) LegacyIdentity() ([]byte, error) {
	return json.Marshal(normalType(format.Unordered(s.doc), ""))
}

var unnamed = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "array", "map"}

func fullName(name, namespace string) string {
	if strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func normalType(node any, namespace string) any {
	switch node := node.(type) {
	case string:
		if slices.Contains(unnamed, node) {
			return node
		}
		return fullName(node, namespace)
	case []any:
		branches := make([]any, len(node))
		for i, branch := range node {
			branches[i] = normalType(branch, namespace)
		}
		return branches
	case map[string]any:
		if len(node) == 1 {
			return normalType(node["type"], namespace)
		}
		return normalObject(maps.Clone(node), namespace)
	}
	return node
}

func normalObject(node map[string]any, namespace string) any {
	switch node["type"] {
	case "record", "error", "enum", "fixed":
		if own, ok := node["namespace"].(string); ok {
			namespace = own
		}
		name, _ := node["name"].(string)
		name = fullName(name, namespace)
		node["name"], namespace = name, name[:strings.LastIndexByte(name, '.')]
		delete(node, "namespace")
	case "array":
		node["items"] = normalType(node["items"], namespace)
	case "map":
		node["values"] = normalType(node["values"], namespace)
	default:
		node["type"] = normalType(node["type"], namespace)
	}
	if fields, ok := node["fields"].([]any); ok {
		fields = slices.Clone(fields)
		for i, field := range fields {
			if field, ok := field.(map[string]any); ok {
				field = maps.Clone(field)
				field["type"] = normalType(field["type"], namespace)
				fields[i] = field
			}
		}
		node["fields"] = fields
	}
	return node
}
