package protobuf

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sluice/sluice/registry/format"
)

// symbol is a type or an extension.
type symbol struct {
	path     string
	fullName string
	// linkedName is the full name that the compiler knows, which differs if another
	// element had this one first.
	linkedName  string
	isExtension bool
}

// namespace is a full name as texts write it. Names form a tree, so that a search
// through the scopes around a deep one need not spell each of them out.
type namespace struct {
	fullName string
	parent   *namespace
	children map[string]*namespace
	// symbols holds what has this name, from each file at most one.
	symbols []*symbol
}

func (n *namespace) child(name string) *namespace {
	if n.children == nil {
		n.children = map[string]*namespace{}
	}
	if n.children[name] == nil {
		n.children[name] = &namespace{fullName: join(n.fullName, name), parent: n}
	}
	return n.children[name]
}

// lookUp returns the symbols that have a dotted name within n.
func (n *namespace) lookUp(name string) []*symbol {
	for part := range strings.SplitSeq(name, ".") {
		n = n.children[part]
		if n == nil {
			return nil
		}
	}
	return n.symbols
}

// symbols holds what the files of one schema declare.
type symbols struct {
	// scopes holds packages, types and extensions by their linked names, and the top by "".
	scopes map[string]*namespace
	// taken holds the file of each element, by its linked name.
	taken map[string]string
	// usedNumbers holds those of extensions.
	usedNumbers map[extensionNumber]bool
}

type extensionNumber struct {
	extendee string
	number   int32
}

func newSymbols() symbols {
	return symbols{map[string]*namespace{"": {}}, map[string]string{}, map[extensionNumber]bool{}}
}

// declaration enters one file's names.
type declaration struct {
	*symbols
	path string
	// renames says that an element whose name is taken gets another. Otherwise the
	// compiler will refuse it.
	renames bool
}

func (s *symbols) declare(file *descriptorpb.FileDescriptorProto, strictness format.Strictness) {
	d := declaration{s, file.GetName(), strictness == format.Lenient}
	pkg := file.GetPackage()
	if pkg != "" {
		n := s.scopes[""]
		for part := range strings.SplitSeq(pkg, ".") {
			n = n.child(part)
		}
		s.scopes[pkg] = n
	}
	d.message(pkg, &descriptorpb.DescriptorProto{NestedType: file.MessageType, EnumType: file.EnumType, Extension: file.Extension})
	for _, service := range file.Service {
		scope := d.claim(pkg, service.Name)
		for _, method := range service.Method {
			d.claim(scope, method.Name)
		}
	}
}

// claim takes a name within a linked scope, and returns the linked full name.
func (d declaration) claim(scope string, name *string) string {
	for d.renames && d.taken[join(scope, *name)] != "" {
		*name += "_" + strconv.Itoa(len(d.taken))
	}
	linkedName := join(scope, *name)
	d.taken[linkedName] = d.path
	return linkedName
}

// add claims a name that others may refer to.
func (d declaration) add(scope string, name *string, isExtension bool) string {
	n := d.scopes[scope].child(*name)
	linkedName := d.claim(scope, name)
	d.scopes[linkedName] = n
	if len(n.symbols) == 0 || n.symbols[len(n.symbols)-1].path != d.path {
		n.symbols = append(n.symbols, &symbol{d.path, n.fullName, linkedName, isExtension})
	}
	return linkedName
}

func (d declaration) message(scope string, m *descriptorpb.DescriptorProto) {
	for _, nested := range m.NestedType {
		d.message(d.add(scope, nested.Name, false), nested)
	}
	for _, e := range m.EnumType {
		d.add(scope, e.Name, false)
	}
	for _, f := range m.Field {
		d.claim(scope, f.Name)
	}
	for _, oneof := range m.OneofDecl {
		d.claim(scope, oneof.Name)
	}
	for _, f := range m.Extension {
		d.add(scope, f.Name, true)
	}
	for _, e := range m.EnumType {
		for _, value := range e.Value { // An enum's values are named beside it, not within.
			d.claim(scope, value.Name)
		}
	}
}

// search tries the whole name in each scope from the innermost out, as Confluent
// does. protoc stops at the first scope that has the name's first part, and so
// cannot find confluent.field_meta from the package io.confluent.
func (s *symbols) search(scope, name string, fits func(*symbol) bool) *symbol {
	if full, isFull := strings.CutPrefix(name, "."); isFull {
		scope, name = "", full
	}
	for s.scopes[scope] == nil { // A service is no scope.
		scope = parentName(scope)
	}
	for n := s.scopes[scope]; n != nil; n = n.parent {
		candidates := n.lookUp(name)
		if i := slices.IndexFunc(candidates, fits); i >= 0 {
			return candidates[i]
		}
	}
	return nil
}

func isScalar(typeName string) bool {
	return slices.Contains(scalars, typeName)
}

var scalars = strings.Fields("double float int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string bytes")
