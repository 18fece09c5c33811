package protobuf

import (
	"math/big"
	"slices"

	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// linkedFile is a reference or a built-in file that others can import.
type linkedFile struct {
	linker.File
	// number is its bit in a set of files.
	number int
	// exported is the set of files that an importer sees: itself, and what it imports publicly.
	exported big.Int
}

// view is what one file sees: itself, its imports, and what those import publicly.
type view struct {
	*linking
	file *descriptorpb.FileDescriptorProto
	// visible is the set of the other files.
	visible big.Int
	// added lists the files that it uses without importing them.
	added []string
}

func (l *linking) viewFrom(file *descriptorpb.FileDescriptorProto) (*view, error) {
	if err := l.loadAll(file.Dependency); err != nil {
		return nil, err
	}
	v := &view{linking: l, file: file}
	for _, path := range file.Dependency {
		v.reveal(path)
	}
	return v, nil
}

func (v *view) reveal(path string) {
	if imported := v.files[path]; imported != nil {
		v.visible.Or(&v.visible, &imported.exported)
	}
}

// imported returns another file if it is visible, or nil.
func (v *view) imported(path string) linker.File {
	if file := v.files[path]; file != nil && v.visible.Bit(file.number) == 1 {
		return file.File
	}
	return nil
}

// allImported returns the other files that are visible.
func (v *view) allImported() (files []linker.File) {
	for path := range v.files {
		if file := v.imported(path); file != nil {
			files = append(files, file)
		}
	}
	return files
}

// find returns the visible symbol that a name means in a scope, or nil.
func (v *view) find(scope, name string, isExtension bool) *symbol {
	return v.search(scope, name, func(s *symbol) bool {
		return s.isExtension == isExtension && (s.path == v.file.GetName() || v.imported(s.path) != nil)
	})
}

// findOrImport is find, but also looks in the built-in files and all that are
// linked. It imports the one that has the name.
func (v *view) findOrImport(scope, name string, isExtension bool) (*symbol, error) {
	if found := v.find(scope, name, isExtension); found != nil {
		return found, nil
	}
	if err := v.loadAll(builtinFilesFor(name)); err != nil {
		return nil, err
	}
	found := v.search(scope, name, func(s *symbol) bool { return s.isExtension == isExtension && v.files[s.path] != nil })
	if found != nil {
		v.file.Dependency = append(v.file.Dependency, found.path)
		v.added = append(v.added, found.path)
		v.reveal(found.path)
	}
	return found, nil
}

// visibleTypes returns the messages and extensions that a record or an option may name.
func (s *schema) visibleTypes() (*protoregistry.Types, error) {
	types := new(protoregistry.Types)
	for _, file := range slices.Concat(s.names.allImported(), []linker.File{s.file}) {
		err := walk.Descriptors(file, func(d protoreflect.Descriptor) error {
			if message, ok := d.(protoreflect.MessageDescriptor); ok {
				return types.RegisterMessage(dynamicpb.NewMessageType(message))
			}
			if field, ok := d.(protoreflect.FieldDescriptor); ok && field.IsExtension() {
				return types.RegisterExtension(dynamicpb.NewExtensionType(field))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return types, nil
}
