package protobuf

import (
	"sync"

	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// pool is the only import that the compiler is shown: an empty file that finds every
// visible name at once. Given the real imports, the compiler would follow each route
// through the public ones for each name, and routes can double with every two files.
type pool struct {
	linker.File
	view *view
	// packages holds those of the visible files, and the ones around them.
	packages func() map[protoreflect.FullName]bool
}

// poolPath is not one that a text can import by accident.
const poolPath = "\x00imports"

var emptyFile = sync.OnceValues(func() (linker.File, error) {
	empty := parser.ResultWithoutAST(&descriptorpb.FileDescriptorProto{Name: new(poolPath)})
	return linker.Link(empty, nil, nil, reporter.NewHandler(nil))
})

// compile links the view's file. The result's only import is the pool.
func (v *view) compile(parsed parser.Result, handler *reporter.Handler) (linker.Result, error) {
	empty, err := emptyFile()
	if err != nil {
		return nil, err
	}
	all, public := v.file.Dependency, v.file.PublicDependency
	defer func() { v.file.Dependency, v.file.PublicDependency = all, public }()
	v.file.Dependency, v.file.PublicDependency, v.file.WeakDependency = []string{poolPath}, nil, nil
	return linker.Link(parsed, linker.Files{&pool{empty, v, sync.OnceValue(v.packages)}}, &v.compiled, handler)
}

func (v *view) packages() map[protoreflect.FullName]bool {
	packages := map[protoreflect.FullName]bool{}
	for _, file := range v.allImported() {
		for name := file.Package(); name != ""; name = name.Parent() {
			packages[name] = true
		}
	}
	return packages
}

func (p *pool) FindDescriptorByName(name protoreflect.FullName) protoreflect.Descriptor {
	if file := p.view.imported(p.view.taken[string(name)]); file != nil {
		return file.FindDescriptorByName(name)
	}
	if p.packages()[name] {
		return packageStandIn{name: name}
	}
	return nil
}

// packageStandIn poses as a service, which to the compiler also holds names and is no type.
type packageStandIn struct {
	protoreflect.ServiceDescriptor
	name protoreflect.FullName
}

func (p packageStandIn) FullName() protoreflect.FullName { return p.name }

// checkDescriptor makes the checks that the compiler leaves to its own parser.
func (s *schema) checkDescriptor() error {
	file := protodesc.ToFileDescriptorProto(s.file)
	file.Dependency = nil
	for _, imported := range s.names.allImported() {
		file.Dependency = append(file.Dependency, imported.Path())
	}
	_, err := protodesc.NewFile(file, importResolver{s.names})
	return err
}

// importResolver finds the files that a view sees, and what they declare.
type importResolver struct{ view *view }

func (r importResolver) FindFileByPath(path string) (protoreflect.FileDescriptor, error) {
	if file := r.view.imported(path); file != nil {
		return file, nil
	}
	return nil, protoregistry.NotFound
}

func (r importResolver) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	if file := r.view.imported(r.view.taken[string(name)]); file != nil {
		return file.FindDescriptorByName(name), nil
	}
	return nil, protoregistry.NotFound
}
