package protobuf

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"

	"github.com/sluice/sluice/registry/format"
)

// linking takes a schema and its imports through the compiler's stages. It does so
// itself, since each file is adapted or repaired between them.
type linking struct {
	// texts holds the references by their names, and order lists those.
	texts map[string]string
	order []string
	// files holds nil for a file that is under way.
	files    map[string]*linkedFile
	compiled linker.Symbols
	symbols
}

func link(source *format.Source, strictness format.Strictness) (_ *schema, err error) {
	defer recoverAsError(&err)
	l := &linking{texts: map[string]string{}, files: map[string]*linkedFile{rootName: nil}, symbols: newSymbols()}
	l.collect(source)
	parsed, err := read(rootName, source.Text, strictness)
	if err != nil {
		return nil, err
	}
	s := &schema{text: source.Text}
	s.types = sync.OnceValues(s.visibleTypes)
	s.mapsComeLast = sync.OnceValue(s.hasReorderedMaps)
	// The schema declares its names first, so that it keeps any that an import has too.
	l.declare(parsed.FileDescriptorProto(), strictness)
	if strictness == format.Strict {
		s.names, s.file, err = l.strictly(parsed)
	} else {
		// Confluent lets a schema use any of its references, imported or not.
		if err := l.loadAll(l.order); err != nil {
			return nil, err
		}
		s.names, s.file, err = l.leniently(parsed)
	}
	if err == nil && IsSerialized(source.Text) {
		err = s.checkDescriptor()
	}
	return s, err
}

// recoverAsError is for calls to libraries that trust a descriptor to be sound.
func recoverAsError(err *error) {
	if fault := recover(); fault != nil {
		*err = fmt.Errorf("the schema is malformed: %v", fault)
	}
}

func (l *linking) collect(source *format.Source) {
	for _, ref := range source.References {
		if _, known := l.texts[ref.Name]; !known {
			l.texts[ref.Name] = ref.Source.Text
			l.order = append(l.order, ref.Name)
			l.collect(ref.Source)
		}
	}
}

// load links a reference or a built-in file. Its entry in files stays nil if there
// is none of that name.
func (l *linking) load(path string) (err error) {
	if _, known := l.files[path]; known {
		return nil
	}
	file := &linkedFile{number: len(l.files)}
	l.files[path] = nil
	var parsed parser.Result
	if text, isReference := l.texts[path]; isReference {
		parsed, err = read(path, text, format.Lenient)
	} else {
		parsed, err = readBuiltin(path)
	}
	if parsed == nil || err != nil {
		return err
	}
	descriptor := parsed.FileDescriptorProto()
	if err := l.loadAll(descriptor.Dependency); err != nil {
		return err
	}
	l.declare(descriptor, format.Lenient)
	if _, file.File, err = l.leniently(parsed); err != nil {
		return err
	}
	file.exported.SetBit(&file.exported, file.number, 1)
	for _, i := range descriptor.PublicDependency {
		file.exported.Or(&file.exported, &l.files[descriptor.Dependency[i]].exported)
	}
	l.files[path] = file
	return nil
}

func (l *linking) loadAll(paths []string) error {
	for _, path := range paths {
		if err := l.load(path); err != nil {
			return err
		}
	}
	return nil
}

// strictly demands what protoc does, apart from the habits of Java's serializers.
func (l *linking) strictly(parsed parser.Result) (*view, linker.File, error) {
	file := parsed.FileDescriptorProto()
	v, err := l.viewFrom(file)
	if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(file.Dependency, func(path string) bool { return l.files[path] == nil }); i >= 0 {
		return nil, nil, fmt.Errorf("the import %.200s is not among the schema's references", file.Dependency[i])
	}
	if slices.ContainsFunc(file.PublicDependency, func(i int32) bool { return i < 0 || int(i) >= len(file.Dependency) }) {
		return nil, nil, errors.New("a public import is not among the imports")
	}
	if err := v.adapt(); err != nil {
		return nil, nil, err
	}
	handler := reporter.NewHandler(nil)
	linked, err := v.compile(parsed, handler)
	if err != nil {
		return nil, nil, err
	}
	if _, err := options.InterpretOptions(linked, handler); err != nil {
		return nil, nil, err
	}
	return v, linked, linked.ValidateOptions(handler, &l.compiled)
}

// leniently leaves out what it cannot make sense of, and checks nothing more.
func (l *linking) leniently(parsed parser.Result) (*view, linker.File, error) {
	file := parsed.FileDescriptorProto()
	v, err := l.viewFrom(file)
	if err != nil {
		return nil, nil, err
	}
	if err := v.repair(); err != nil {
		return nil, nil, err
	}
	linked, err := v.compile(parsed, reporter.NewHandler(nil))
	if err != nil {
		return nil, nil, err
	}
	if _, err := options.InterpretOptionsLenient(linked); err != nil {
		return nil, nil, err
	}
	dropUninterpretedOptions(file)
	return v, linked, nil
}
