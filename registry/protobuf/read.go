package protobuf

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sluice/sluice/registry/format"
)

// IsSerialized tells a descriptor from a .proto file, in which every statement
// has a character that base64 lacks.
func IsSerialized(text string) bool { return !strings.ContainsAny(text, " ;{") }

// read parses one file, in either form, and does not look at its imports.
func read(name, text string, strictness format.Strictness) (parser.Result, error) {
	if !IsSerialized(text) {
		return readText(name, text, strictness)
	}
	file, err := readDescriptor(text)
	if err != nil {
		return nil, err
	}
	file.Name, file.SourceCodeInfo = &name, nil
	// Generated code leaves out JSON names, which the compiler would take for empty ones.
	eachElement(file, func(_ string, element proto.Message) {
		if field, ok := element.(*descriptorpb.FieldDescriptorProto); ok && field.JsonName == nil {
			field.JsonName = new(impliedJSONName(field.GetName()))
		}
	})
	return parser.ResultWithoutAST(file), nil
}

var noExtensions = new(protoregistry.Types)

func readDescriptor(text string) (*descriptorpb.FileDescriptorProto, error) {
	file := new(descriptorpb.FileDescriptorProto)
	data, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		err = proto.UnmarshalOptions{RecursionLimit: format.MaxDepth, Resolver: noExtensions}.Unmarshal(data, file)
	}
	if err != nil {
		return nil, fmt.Errorf("it is neither a .proto file nor a descriptor in base64: %w", err)
	}
	return file, checkNames(file)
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

func readTree(name, text string, strictness format.Strictness) (*ast.FileNode, error) {
	tree, err := parser.Parse(name, strings.NewReader(text), reporter.NewHandler(nil))
	if err != nil && strictness == format.Lenient {
		tree, err = parser.Parse(name, strings.NewReader(mark(text)), reporter.NewHandler(nil))
	}
	if err != nil {
		return nil, err
	}
	return tree, checkTree(tree)
}

func readText(name, text string, strictness format.Strictness) (parser.Result, error) {
	hasBareReturns := strings.Contains(text, "\r") && !strings.Contains(text, "\n")
	if strictness == format.Strict && hasBareReturns && strings.Contains(text, "//") {
		return nil, errors.New("its lines end with carriage returns alone, which do not end a comment; save it with line feeds")
	}
	tree, err := readTree(name, text, strictness)
	if err != nil {
		return nil, err
	}
	if err := quoteBytesDefaults(tree); err != nil {
		return nil, err
	}
	entries, err := hideMapEntries(tree)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, strictness == format.Strict, reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	file := parsed.FileDescriptorProto()
	if err := checkNames(file); err != nil {
		return nil, err
	}
	if err := checkNumbers(file); err != nil {
		return nil, err
	}
	if len(entries) == 0 && strictness == format.Strict {
		return parsed, nil
	}
	// The tree gives errors their lines, but the descriptor is about to depart from it.
	return parser.ResultWithoutAST(file), restoreMaps(parsed, entries)
}

// checkNumbers refuses what the compiler's parser lets pass when it does not validate.
func checkNumbers(file *descriptorpb.FileDescriptorProto) (err error) {
	eachElement(file, func(scope string, element proto.Message) {
		if f, ok := element.(*descriptorpb.FieldDescriptorProto); ok && f.Number == nil {
			err = fmt.Errorf("field %s has no number", join(scope, f.GetName()))
		}
	})
	return err
}

// eachElement visits the elements of a file, each with the scope that it is in.
func eachElement(file *descriptorpb.FileDescriptorProto, visit func(scope string, element proto.Message)) {
	visit(file.GetPackage(), file)
	_ = walk.DescriptorProtos(file, func(fullName protoreflect.FullName, element proto.Message) error { // Only visit could fail.
		visit(string(fullName.Parent()), element)
		return nil
	})
}
