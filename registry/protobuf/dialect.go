package protobuf

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Confluent's registry reads and prints a dialect that protoc does not wholly take.
// This file brings such a text within what the compiler does.

// hideMapEntries takes "option map_entry = true" out of a syntax tree, since the
// compiler refuses it. It returns the messages that had it.
func hideMapEntries(tree *ast.FileNode) (map[ast.Node]bool, error) {
	entries := map[ast.Node]bool{}
	return entries, ast.Walk(tree, &ast.SimpleVisitor{DoVisitMessageNode: func(m *ast.MessageNode) error {
		m.Decls = slices.DeleteFunc(m.Decls, func(decl ast.MessageElement) bool {
			o, ok := decl.(*ast.OptionNode)
			if !ok || o.Name.Parts[0].Value() != "map_entry" {
				return false
			}
			if o.Val.Value() == ast.Identifier("true") {
				entries[m] = true
			}
			return true
		})
		return nil
	}})
}

// restoreMaps makes a map of each repeated field whose type is one of the entries
// beside it. An entry that no such field uses stays a plain message.
func restoreMaps(parsed parser.Result, entries map[ast.Node]bool) error {
	return walk.DescriptorProtos(parsed.FileDescriptorProto(), func(fullName protoreflect.FullName, element proto.Message) error {
		m, _ := element.(*descriptorpb.DescriptorProto)
		unused := map[string]*descriptorpb.DescriptorProto{}
		for _, nested := range m.GetNestedType() {
			if entries[parsed.MessageNode(nested)] && hasKeyAndValue(nested) {
				unused[nested.GetName()] = nested
			}
		}
		for _, f := range m.GetField() {
			short := lastName(f.GetTypeName())
			entry := unused[short]
			if entry == nil || !isRepeated(f) || !strings.HasSuffix("."+string(fullName)+"."+short, f.GetTypeName()) {
				continue
			}
			delete(unused, short)
			// The compiler insists on the name that it would have chosen.
			entry.Name = new(impliedJSONName("_"+f.GetName()) + "Entry")
			f.TypeName = new(entry.GetName())
			entry.Options = &descriptorpb.MessageOptions{MapEntry: new(true)}
		}
		return nil
	})
}

func hasKeyAndValue(entry *descriptorpb.DescriptorProto) bool {
	if len(entry.Field) != 2 {
		return false
	}
	key, value := entry.Field[0], entry.Field[1]
	isKeyType := key.Type != nil && !slices.Contains([]string{"float", "double", "bytes", "group"}, protoreflect.Kind(key.GetType()).String())
	return isKeyType && key.GetName() == "key" && key.GetNumber() == 1 && !isRepeated(key) &&
		value.GetName() == "value" && value.GetNumber() == 2 && !isRepeated(value)
}

func isRepeated(f *descriptorpb.FieldDescriptorProto) bool {
	return f.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED
}

// quoteBytesDefaults mends the defaults of bytes fields, which Java prints bare.
func quoteBytesDefaults(tree *ast.FileNode) error {
	return ast.Walk(tree, &ast.SimpleVisitor{DoVisitFieldNode: func(f *ast.FieldNode) error {
		for _, o := range f.Options.GetElements() {
			bare, isBare := o.Val.(*ast.IdentNode)
			if isBare && f.FldType.AsIdentifier() == "bytes" && o.Name.Parts[0].Value() == "default" {
				o.Val = ast.NewStringLiteralNode(bare.Val, bare.Token())
			}
		}
		return nil
	}})
}

// These stand in for what the compiler's grammar lacks: a hyphen in a name, a digit
// at the start of a part of one, and a list as the whole value of an option.
const (
	hyphenMark = "_0hyphen0_"
	digitMark  = "_0digit0_"
	listKey    = "_0list0_"
)

var (
	token        = regexp.MustCompile(`(?s)"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//[^\n]*|/\*.*?\*/|\.?[A-Za-z_][\w.-]*|\d[\w.]*|=\s*\[|[\[\]]`)
	leadingDigit = regexp.MustCompile(`\.(\d)`)
	unmark       = strings.NewReplacer(hyphenMark, "-", digitMark, "")
)

// mark respells a text that only Confluent's grammar allows.
func mark(text string) string {
	// isValue tells, for each open bracket, whether it began an option's value.
	var isValue []bool
	return token.ReplaceAllStringFunc(text, func(t string) string {
		switch t[0] {
		case '"', '\'', '/', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
			return t
		case '=':
			isValue = append(isValue, true)
			return "= {" + listKey + ":" + t[1:]
		case '[':
			isValue = append(isValue, false)
			return t
		case ']':
			if slices.Contains(isValue[max(len(isValue)-1, 0):], true) {
				t += "}"
			}
			isValue = isValue[:max(len(isValue)-1, 0)]
			return t
		}
		return leadingDigit.ReplaceAllString(strings.ReplaceAll(t, "-", hyphenMark), "."+digitMark+"$1")
	})
}
