package protobuf

import (
	"errors"
	"fmt"

	"github.com/bufbuild/protocompile/ast"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sluice/sluice/registry/format"
)

// maxFields bounds a message. The time to link one grows with the square of its oneofs.
const maxFields = 5000

// maxImports is more than a schema can have references.
const maxImports = 2000

func checkTree(tree *ast.FileNode) error {
	depth, imports := 0, 0
	return ast.Walk(tree, &ast.SimpleVisitor{}, ast.WithBefore(func(node ast.Node) (err error) {
		depth++
		if depth > format.MaxDepth {
			return format.ErrTooDeep
		}
		if _, ok := node.(*ast.ImportNode); ok {
			imports++
		}
		if imports > maxImports {
			return fmt.Errorf("it has more than %d imports", maxImports)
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
	if name == "" && s.length > 0 {
		*s.err = errors.New("an element has no name")
	}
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
