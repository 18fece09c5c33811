// Package protobuf parses and compares Protocol Buffers schemas.
//
// A schema is a .proto file, or its FileDescriptorProto in base64, which is what
// most serializers outside Java send and ask for.
package protobuf

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sluice/sluice/registry/format"
)

// rootName is the file name of the schema itself. Its references have their own.
const rootName = "default"

// maxFields bounds a message. The time to link one grows with the square of its oneofs.
const maxFields = 5000

// withoutRootName takes a name that the user never gave out of the compiler's messages.
var withoutRootName = strings.NewReplacer(`could not resolve path "`+rootName+`": `, "", rootName+": ", "", rootName+":", "line ")

type schema struct{ file linker.File }

// Parse checks a schema. It may import its references, and the built-in files.
func Parse(source *format.Source, _ format.Strictness) (format.Schema, error) {
	files := map[string]*format.Source{}
	if err := collect(files, rootName, source); err != nil {
		return nil, err
	}
	compiler := protocompile.Compiler{MaxParallelism: 1, Resolver: protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
		switch file := files[name]; {
		case file == nil:
			return builtin.FindFileByPath(name)
		case IsSerialized(file.Text):
			return readDescriptor(name, file.Text)
		default:
			return readText(name, file.Text)
		}
	})}
	linked, err := compiler.Compile(context.Background(), rootName)
	if err != nil {
		return nil, errors.New(withoutRootName.Replace(err.Error()))
	}
	if IsSerialized(source.Text) {
		// The compiler takes for granted what its own parser would have checked.
		if _, err := protodesc.NewFile(protodesc.ToFileDescriptorProto(linked[0]), linker.ResolverFromFile(linked[0])); err != nil {
			return nil, err
		}
	}
	return &schema{linked[0]}, nil
}

func collect(files map[string]*format.Source, name string, source *format.Source) error {
	if known := files[name]; known != nil {
		if known != source {
			return fmt.Errorf("its references give the name %q to two different schemas", name)
		}
		return nil
	}
	files[name] = source
	for _, ref := range source.References {
		if err := collect(files, ref.Name, ref.Source); err != nil {
			return err
		}
	}
	return nil
}

// IsSerialized tells a descriptor from a .proto file, in which every statement
// has a character that base64 lacks.
func IsSerialized(text string) bool { return !strings.ContainsAny(text, " ;{") }

func readDescriptor(name, text string) (result protocompile.SearchResult, err error) {
	file := new(descriptorpb.FileDescriptorProto)
	data, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		err = proto.UnmarshalOptions{RecursionLimit: format.MaxDepth, Resolver: noExtensions}.Unmarshal(data, file)
	}
	if err != nil {
		return result, fmt.Errorf("it is neither a .proto file nor a descriptor in base64: %w", err)
	}
	file.Name, file.SourceCodeInfo = &name, nil
	if err := checkNames(file); err != nil {
		return result, err
	}
	// Generated code leaves out JSON names, which the compiler would take for empty ones.
	return protocompile.SearchResult{Proto: file}, walk.DescriptorProtos(file, func(_ protoreflect.FullName, element proto.Message) error {
		if field, ok := element.(*descriptorpb.FieldDescriptorProto); ok && field.JsonName == nil {
			field.JsonName = new(impliedJSONName(field.GetName()))
		}
		return nil
	})
}

func impliedJSONName(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words[1:] {
		if word != "" {
			words[i+1] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

var noExtensions = new(protoregistry.Types)

func readText(name, text string) (result protocompile.SearchResult, err error) {
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(text), handler)
	if err != nil {
		return result, err
	}
	if err := checkTree(tree); err != nil {
		return result, err
	}
	if result.ParseResult, err = parser.ResultFromAST(tree, true, handler); err != nil {
		return result, err
	}
	return result, checkNames(result.ParseResult.FileDescriptorProto())
}

func checkTree(tree *ast.FileNode) error {
	depth := 0
	return ast.Walk(tree, &ast.SimpleVisitor{}, ast.WithBefore(func(node ast.Node) (err error) {
		if depth++; depth > format.MaxDepth {
			return format.ErrTooDeep
		}
		if ident, ok := node.(*ast.IdentNode); ok {
			_, err = new(format.Paths).Add(0, ident.Val)
		}
		return err
	}), ast.WithAfter(func(ast.Node) error { depth--; return nil }))
}

// scope checks the names within one element.
type scope struct {
	paths  *format.Paths
	length int
	err    *error
}

func (s scope) enter(name string) scope {
	if *s.err == nil {
		s.length, *s.err = s.paths.Add(s.length, name)
	}
	return s
}

func (s scope) declare(messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto, fields ...[]*descriptorpb.FieldDescriptorProto) {
	for _, m := range messages {
		inner := s.enter(m.GetName())
		if len(m.Field) > maxFields {
			*s.err = fmt.Errorf("message %.100s has more than %d fields", m.GetName(), maxFields)
		}
		inner.declare(m.NestedType, m.EnumType, m.Field, m.Extension)
		for _, oneof := range m.OneofDecl {
			inner.enter(oneof.GetName())
		}
	}
	for _, e := range enums {
		inner := s.enter(e.GetName())
		for _, value := range e.Value {
			inner.enter(value.GetName())
		}
	}
	for _, list := range fields {
		for _, field := range list {
			s.enter(field.GetName())
		}
	}
}

func checkNames(file *descriptorpb.FileDescriptorProto) (err error) {
	top := scope{paths: new(format.Paths), err: &err}.enter(file.GetPackage())
	top.declare(file.MessageType, file.EnumType, file.Extension)
	for _, service := range file.Service {
		inner := top.enter(service.GetName())
		for _, method := range service.Method {
			inner.enter(method.GetName())
		}
	}
	return err
}
