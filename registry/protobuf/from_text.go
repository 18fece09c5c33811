package protobuf

import (
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/ast"

	"github.com/sluice/sluice/registry/format"
)

// textReader makes an outline of a .proto file's syntax tree.
type textReader struct{ tree *ast.FileNode }

func outlineOfText(tree *ast.FileNode) *outline {
	r := textReader{tree}
	o := &outline{imports: map[string][]string{}}
	if tree.Syntax != nil {
		o.syntax = tree.Syntax.Syntax.AsString()
	}
	if tree.Edition != nil {
		o.edition = tree.Edition.Edition.AsString()
	}
	for _, decl := range tree.Decls {
		switch decl := decl.(type) {
		case *ast.PackageNode:
			o.pkg = string(decl.Name.AsIdentifier())
		case *ast.ImportNode:
			modifier := ""
			if decl.Public != nil {
				modifier = "public "
			} else if decl.Weak != nil {
				modifier = "weak "
			}
			o.imports[modifier] = append(o.imports[modifier], decl.Name.AsString())
		case *ast.ServiceNode:
			o.services = append(o.services, r.service(decl))
		default:
			r.add(&o.message, decl)
		}
	}
	return o
}

// body reads the declarations between a pair of braces.
func body[T ast.Node](r textReader, name string, decls []T) *message {
	m := &message{name: name}
	for _, decl := range decls {
		r.add(m, decl)
	}
	return m
}

func (r textReader) add(m *message, decl ast.Node) {
	switch decl := decl.(type) {
	case *ast.OptionNode:
		m.options = append(m.options, r.option(decl))
	case *ast.MessageNode:
		m.messages = append(m.messages, body(r, decl.Name.Val, decl.Decls))
	case *ast.EnumNode:
		inner := body(r, decl.Name.Val, decl.Decls)
		m.enums = append(m.enums, &enum{inner.name, inner.options, inner.reserved, inner.fields})
	case *ast.OneofNode:
		inner := body(r, decl.Name.Val, decl.Decls)
		m.oneofs = append(m.oneofs, &block{inner.name, inner.options, inner.fields})
	case *ast.ExtendNode:
		inner := body(r, string(decl.Extendee.AsIdentifier()), decl.Decls)
		m.extends = append(m.extends, &block{name: inner.name, fields: inner.fields})
	case *ast.ReservedNode:
		m.reserved = append(m.reserved, reservedOf(decl))
	case *ast.ExtensionRangeNode:
		m.extensions = append(m.extensions, ranges{spans: spansOf(decl.Ranges), options: r.options(decl.Options)})
	case *ast.EnumValueNode:
		number, _ := decl.Number.AsInt64()
		m.fields = append(m.fields, &field{name: decl.Name.Val, number: number, options: r.options(decl.Options)})
	case *ast.FieldNode:
		f := r.field(decl.Label, decl.Name, decl.Tag, decl.Options)
		f.typ = string(decl.FldType.AsIdentifier())
		m.fields = append(m.fields, f)
	case *ast.MapFieldNode:
		f := r.field(ast.FieldLabel{}, decl.Name, decl.Tag, decl.Options)
		f.key, f.typ = decl.MapType.KeyType.Val, string(decl.MapType.ValueType.AsIdentifier())
		m.fields = append(m.fields, f)
	case *ast.GroupNode:
		f := r.field(decl.Label, decl.Name, decl.Tag, decl.Options)
		f.group = body(r, decl.Name.Val, decl.Decls)
		m.fields = append(m.fields, f)
	}
}

func (r textReader) field(label ast.FieldLabel, name *ast.IdentNode, tag *ast.UintLiteralNode, options *ast.CompactOptionsNode) *field {
	f := &field{name: name.Val, options: r.options(options)}
	if tag != nil {
		f.number = int64(tag.Val)
	}
	if label.IsPresent() {
		f.label = label.Val
	}
	// These two are not options of the descriptor, and Confluent prints them last.
	rank := func(o option) int { return slices.Index([]string{"default", "json_name"}, o.path[0]) }
	slices.SortStableFunc(f.options, func(a, b option) int { return rank(a) - rank(b) })
	return f
}

func reservedOf(decl *ast.ReservedNode) ranges {
	reserved := ranges{spans: spansOf(decl.Ranges)}
	for _, name := range decl.Names {
		reserved.names = append(reserved.names, quote(name.AsString()))
	}
	for _, name := range decl.Identifiers {
		reserved.names = append(reserved.names, name.Val)
	}
	return reserved
}

func spansOf(nodes []*ast.RangeNode) (spans []span) {
	for _, node := range nodes {
		s := span{isRange: node.To != nil}
		s.first, _ = node.StartVal.AsInt64()
		switch {
		case node.Max != nil:
			s.last = toMax
		case node.EndVal != nil:
			s.last, _ = node.EndVal.AsInt64()
		default:
			s.last = s.first
		}
		spans = append(spans, s)
	}
	return spans
}

func (r textReader) service(decl *ast.ServiceNode) *service {
	s := &service{name: decl.Name.Val, options: body(r, "", decl.Decls).options}
	for _, inner := range decl.Decls {
		if rpc, ok := inner.(*ast.RPCNode); ok {
			s.methods = append(s.methods, &method{
				name:         rpc.Name.Val,
				input:        string(rpc.Input.MessageType.AsIdentifier()),
				output:       string(rpc.Output.MessageType.AsIdentifier()),
				inputStream:  rpc.Input.Stream != nil,
				outputStream: rpc.Output.Stream != nil,
				options:      body(r, "", rpc.Decls).options,
			})
		}
	}
	return s
}

func (r textReader) options(list *ast.CompactOptionsNode) (options []option) {
	for _, node := range list.GetElements() {
		options = append(options, r.option(node))
	}
	return options
}

func (r textReader) option(node *ast.OptionNode) option {
	o := option{value: r.value(node.Val)}
	for _, part := range node.Name.Parts {
		o.path = append(o.path, part.Value())
	}
	return o
}

func (r textReader) value(node ast.ValueNode) any {
	switch node := node.(type) {
	case ast.StringValueNode:
		return node.AsString()
	case *ast.ArrayLiteralNode:
		items := []any{}
		for _, item := range node.Elements {
			items = append(items, r.value(item))
		}
		return items
	case *ast.MessageLiteralNode:
		members := new(format.Object)
		for _, member := range node.Elements {
			addMember(members, member.Name.Value(), r.value(member.Val))
		}
		if list, ok := members.Values[listKey]; ok {
			return list
		}
		return members
	}
	return word(r.spelling(node))
}

// spelling joins a node's tokens, without the spaces and comments between them.
func (r textReader) spelling(node ast.Node) string {
	composite, ok := node.(ast.CompositeNode)
	if !ok {
		return r.tree.NodeInfo(node).RawText()
	}
	var text strings.Builder
	for _, child := range composite.Children() {
		text.WriteString(r.spelling(child))
	}
	return text.String()
}

// addMember gathers the values of a key that is given more than once in a list.
func addMember(members *format.Object, key string, value any) {
	if earlier, given := members.Values[key]; given {
		value = append(asList(earlier), asList(value)...)
	}
	members.Set(key, value)
}

func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}
