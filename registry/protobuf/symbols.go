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

// symbols holds what the files of one schema declare.
type symbols struct {
	byName map[string][]*symbol
	// written gives, for a scope that has been renamed, the name in the text.
	written map[string]string
	// taken holds the linked names of all elements, and usedNumbers those of extensions.
	taken       map[string]bool
	usedNumbers map[extensionNumber]bool
}

type extensionNumber struct {
	extendee string
	number   int32
}

func newSymbols() symbols {
	return symbols{map[string][]*symbol{}, map[string]string{}, map[string]bool{}, map[extensionNumber]bool{}}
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
	d.message(pkg, &descriptorpb.DescriptorProto{NestedType: file.MessageType, EnumType: file.EnumType, Extension: file.Extension})
	for _, service := range file.Service {
		scope := d.claim(pkg, service.Name).linkedName
		for _, method := range service.Method {
			d.claim(scope, method.Name)
		}
	}
}

func (s *symbols) writtenName(linkedName string) string {
	if name, renamed := s.written[linkedName]; renamed {
		return name
	}
	return linkedName
}

// claim takes a name within a linked scope.
func (d declaration) claim(scope string, name *string) *symbol {
	if name == nil {
		name = new(string)
	}
	s := &symbol{path: d.path, fullName: join(d.writtenName(scope), *name)}
	for d.renames && d.taken[join(scope, *name)] {
		*name += "_" + strconv.Itoa(len(d.taken))
	}
	s.linkedName = join(scope, *name)
	d.taken[s.linkedName] = true
	if s.linkedName != s.fullName {
		d.written[s.linkedName] = s.fullName
	}
	return s
}

// add keeps one symbol of a name for each file, so that look-ups stay short.
func (d declaration) add(s *symbol) {
	if others := d.byName[s.fullName]; len(others) == 0 || others[len(others)-1].path != s.path {
		d.byName[s.fullName] = append(others, s)
	}
}

func (d declaration) message(scope string, m *descriptorpb.DescriptorProto) {
	for _, nested := range m.NestedType {
		s := d.claim(scope, nested.Name)
		d.add(s)
		d.message(s.linkedName, nested)
	}
	for _, e := range m.EnumType {
		d.add(d.claim(scope, e.Name))
	}
	for _, f := range m.Field {
		d.claim(scope, f.Name)
	}
	for _, oneof := range m.OneofDecl {
		d.claim(scope, oneof.Name)
	}
	for _, f := range m.Extension {
		s := d.claim(scope, f.Name)
		s.isExtension = true
		d.add(s)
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
	scope = v.writtenName(scope)
	if full, isFull := strings.CutPrefix(name, "."); isFull {
		scope, name = "", full
	}
	for ; ; scope = parentName(scope) {
		candidates := v.byName[join(scope, name)]
		if i := slices.IndexFunc(candidates, fits); i >= 0 {
			return candidates[i]
		}
		if scope == "" {
			return nil
		}
	}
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
