package protobuf

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// repairs edits one file's descriptor before it is linked. It keeps the first error.
type repairs struct {
	*view
	err error
}

// adapt lets the compiler find the options of a new schema as Confluent does, and
// what is built in without an import.
func (v *view) adapt() error {
	r := repairs{view: v}
	eachElement(v.file, func(scope string, element proto.Message) {
		f, _ := element.(*descriptorpb.FieldDescriptorProto)
		if name := f.GetTypeName(); builtinFilesFor(name) != nil && v.find(scope, name, false) == nil {
			r.qualify(scope, f.TypeName, false)
		}
		filterOptions(element, func(o *descriptorpb.UninterpretedOption) bool {
			if name := o.Name[0].GetNamePart(); builtinFilesFor(name) != nil || v.find(scope, name, true) != nil {
				r.qualifyOption(scope, o.Name[:1])
			}
			return true
		})
	})
	return r.err
}

// repair makes a stored schema fit to link. It drops the imports, options,
// extensions and methods that lead nowhere, and a field of an unknown type
// becomes bytes.
func (v *view) repair() error {
	r := repairs{view: v}
	r.imports()
	eachElement(v.file, func(scope string, element proto.Message) {
		switch element := element.(type) {
		case *descriptorpb.FileDescriptorProto:
			element.Extension = r.extensions(scope, element.Extension)
		case *descriptorpb.DescriptorProto:
			element.Extension = r.extensions(join(scope, element.GetName()), element.Extension)
		case *descriptorpb.FieldDescriptorProto:
			if element.TypeName != nil && !r.qualify(scope, element.TypeName, false) {
				element.Type, element.TypeName = descriptorpb.FieldDescriptorProto_TYPE_BYTES.Enum(), nil
			}
		case *descriptorpb.EnumDescriptorProto:
			if len(element.Value) == 0 {
				name := "UNSPECIFIED_" + strconv.Itoa(len(v.taken))
				v.taken[join(scope, name)] = v.file.GetName()
				element.Value = []*descriptorpb.EnumValueDescriptorProto{{Name: &name, Number: new(int32(0))}}
			}
		case *descriptorpb.ServiceDescriptorProto:
			element.Method = slices.DeleteFunc(element.Method, func(m *descriptorpb.MethodDescriptorProto) bool {
				return !r.qualify(scope, m.InputType, false) || !r.qualify(scope, m.OutputType, false)
			})
		}
		filterOptions(element, func(o *descriptorpb.UninterpretedOption) bool { return r.qualifyOption(scope, o.Name) })
	})
	return r.err
}

func (r *repairs) imports() {
	public := map[int32]bool{}
	for _, i := range r.file.PublicDependency {
		public[i] = true
	}
	paths, seen := r.file.Dependency, map[string]bool{}
	r.file.Dependency, r.file.PublicDependency, r.file.WeakDependency = nil, nil, nil
	for i, path := range paths {
		if r.files[path] == nil || seen[path] {
			continue
		}
		seen[path] = true
		if public[int32(i)] {
			r.file.PublicDependency = append(r.file.PublicDependency, int32(len(r.file.Dependency)))
		}
		r.file.Dependency = append(r.file.Dependency, path)
	}
}

func (r *repairs) extensions(scope string, fields []*descriptorpb.FieldDescriptorProto) []*descriptorpb.FieldDescriptorProto {
	return slices.DeleteFunc(fields, func(f *descriptorpb.FieldDescriptorProto) bool {
		usable := r.qualify(scope, f.Extendee, false) && !r.usedNumbers[extensionNumber{f.GetExtendee(), f.GetNumber()}]
		r.usedNumbers[extensionNumber{f.GetExtendee(), f.GetNumber()}] = true
		if !usable {
			r.forget(join(scope, f.GetName()))
		}
		return !usable
	})
}

// forget takes back a symbol of this file.
func (r *repairs) forget(linkedName string) {
	n := r.scopes[linkedName]
	n.symbols = slices.DeleteFunc(n.symbols, func(s *symbol) bool { return s.linkedName == linkedName })
}

// qualify replaces a name by the full one, and reports whether there is one.
func (r *repairs) qualify(scope string, name *string, isExtension bool) bool {
	if name == nil || r.err != nil {
		return false
	}
	var found *symbol
	found, r.err = r.findOrImport(scope, *name, isExtension)
	if found != nil {
		*name = "." + found.linkedName
	}
	return found != nil
}

func (r *repairs) qualifyOption(scope string, name []*descriptorpb.UninterpretedOption_NamePart) bool {
	return !slices.ContainsFunc(name, func(part *descriptorpb.UninterpretedOption_NamePart) bool {
		return part.GetIsExtension() && !r.qualify(scope, part.NamePart, true)
	})
}

func dropUninterpretedOptions(file *descriptorpb.FileDescriptorProto) {
	eachElement(file, func(_ string, element proto.Message) {
		filterOptions(element, func(*descriptorpb.UninterpretedOption) bool { return false })
	})
}

// filterOptions keeps some of the options of an element that are yet to be interpreted.
func filterOptions(element proto.Message, keep func(*descriptorpb.UninterpretedOption) bool) {
	if m, ok := element.(*descriptorpb.DescriptorProto); ok {
		for _, extensions := range m.ExtensionRange {
			filterOptions(extensions, keep)
		}
	}
	list := mutableField(mutableField(protoreflect.ValueOf(element.ProtoReflect()), "options"), "uninterpreted_option")
	if !list.IsValid() {
		return
	}
	options, kept := list.List(), 0
	for i := range options.Len() {
		if keep(options.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption)) {
			options.Set(kept, options.Get(i))
			kept++
		}
	}
	options.Truncate(kept)
}

// mutableField returns a field of a message, or no value if either is missing.
func mutableField(value protoreflect.Value, name protoreflect.Name) protoreflect.Value {
	if value.IsValid() {
		m := value.Message()
		if f := m.Descriptor().Fields().ByName(name); m.Has(f) {
			return m.Mutable(f)
		}
	}
	return protoreflect.Value{}
}
