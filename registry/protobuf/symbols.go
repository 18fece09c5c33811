package protobuf

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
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
	// taken holds the linked names of all elements, and usedNumbers those of extensions.
	taken       map[string]bool
	usedNumbers map[extensionNumber]bool
}

type extensionNumber struct {
	extendee string
	number   int32
}

func newSymbols() symbols {
	return symbols{map[string]*namespace{"": {}}, map[string]bool{}, map[extensionNumber]bool{}}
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
	for d.renames && d.taken[join(scope, *name)] {
		*name += "_" + strconv.Itoa(len(d.taken))
	}
	linkedName := join(scope, *name)
	d.taken[linkedName] = true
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

// view is what one file sees: itself, its imports, and what those import publicly.
type view struct {
	*linking
	path    string
	visible map[string]bool
	// added lists the files that it uses without importing them.
	added []string
}

func (l *linking) viewFrom(file *descriptorpb.FileDescriptorProto) (*view, error) {
	v := &view{linking: l, path: file.GetName(), visible: map[string]bool{file.GetName(): true}}
	imports, err := l.loadAll(file.Dependency)
	for _, imported := range imports {
		v.reveal(imported)
	}
	return v, err
}

func (v *view) reveal(file protoreflect.FileDescriptor) {
	if v.visible[file.Path()] {
		return
	}
	v.visible[file.Path()] = true
	for i := range file.Imports().Len() {
		if imported := file.Imports().Get(i); imported.IsPublic {
			v.reveal(imported.FileDescriptor)
		}
	}
}

// find returns the visible symbol that a name means in a scope, or nil.
func (v *view) find(scope, name string, isExtension bool) *symbol {
	return v.search(scope, name, func(s *symbol) bool { return s.isExtension == isExtension && v.visible[s.path] })
}

// search tries the whole name in each scope from the innermost out, as Confluent
// does. protoc stops at the first scope that has the name's first part, and so
// cannot find confluent.field_meta from the package io.confluent.
func (v *view) search(scope, name string, fits func(*symbol) bool) *symbol {
	if full, isFull := strings.CutPrefix(name, "."); isFull {
		scope, name = "", full
	}
	for v.scopes[scope] == nil { // A service is no scope.
		scope = parentName(scope)
	}
	for n := v.scopes[scope]; n != nil; n = n.parent {
		candidates := n.lookUp(name)
		if i := slices.IndexFunc(candidates, fits); i >= 0 {
			return candidates[i]
		}
	}
	return nil
}

// findOrImport is find, but also looks in the built-in files and all that are
// linked. It imports the one that has the name.
func (v *view) findOrImport(file *descriptorpb.FileDescriptorProto, scope, name string, isExtension bool) (*symbol, error) {
	if found := v.find(scope, name, isExtension); found != nil {
		return found, nil
	}
	if _, err := v.loadAll(builtinFilesFor(name)); err != nil {
		return nil, err
	}
	found := v.search(scope, name, func(s *symbol) bool { return s.isExtension == isExtension && v.files[s.path] != nil })
	if found != nil {
		file.Dependency = append(file.Dependency, found.path)
		v.added = append(v.added, found.path)
		v.reveal(v.files[found.path])
	}
	return found, nil
}

func isScalar(typeName string) bool {
	return slices.Contains(scalars, typeName)
}

var scalars = strings.Fields("double float int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string bytes")
