package protobuf

import (
	"fmt"
	"slices"
	"sync"

	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protodesc"

	"github.com/sluice/sluice/registry/format"
)

// linking takes a schema and its imports through the compiler's stages. It does so
// itself, since each file is adapted or repaired between them.
type linking struct {
	// texts holds the references by their names, and order lists those.
	texts map[string]string
	order []string
	// files holds nil for a file that is under way.
	files    map[string]linker.File
	compiled linker.Symbols
	symbols
}

func link(source *format.Source, strictness format.Strictness) (_ *schema, err error) {
	defer recoverAsError(&err)
	l := &linking{texts: map[string]string{}, files: map[string]linker.File{rootName: nil}, symbols: newSymbols()}
	l.collect(source)
	parsed, err := read(rootName, source.Text, strictness)
	if err != nil {
		return nil, err
	}
	s := &schema{text: source.Text}
	s.mapsComeLast = sync.OnceValue(s.hasReorderedMaps)
	// The schema declares its names first, so that it keeps any that an import has too.
	l.declare(parsed.FileDescriptorProto(), strictness)
	if strictness == format.Strict {
		s.names, s.file, err = l.strictly(parsed)
	} else {
		// Confluent lets a schema use any of its references, imported or not.
		if _, err := l.loadAll(l.order); err != nil {
			return nil, err
		}
		s.names, s.file, err = l.leniently(parsed)
	}
	if err == nil && IsSerialized(source.Text) {
		// The compiler takes for granted what its own parser would have checked.
		_, err = protodesc.NewFile(s.descriptor(), linker.ResolverFromFile(s.file))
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

// load links a reference or a built-in file. It returns nil if there is none of
// that name, or if the file imports itself in the end.
func (l *linking) load(path string) (file linker.File, err error) {
	if file, known := l.files[path]; known {
		return file, nil
	}
	l.files[path] = nil
	var parsed parser.Result
	if text, isReference := l.texts[path]; isReference {
		parsed, err = read(path, text, format.Lenient)
	} else {
		parsed, err = readBuiltin(path)
	}
	if parsed == nil || err != nil {
		return nil, err
	}
	if _, err := l.loadAll(parsed.FileDescriptorProto().Dependency); err != nil {
		return nil, err
	}
	l.declare(parsed.FileDescriptorProto(), format.Lenient)
	_, file, err = l.leniently(parsed)
	if err != nil {
		return nil, err
	}
	l.files[path] = file
	return file, nil
}

// loadAll returns those of the files that can be had.
func (l *linking) loadAll(paths []string) (files linker.Files, err error) {
	for _, path := range paths {
		file, err := l.load(path)
		if err != nil {
			return nil, err
		}
		if file != nil {
			files = append(files, file)
		}
	}
	return files, nil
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
	if err := v.adapt(file); err != nil {
		return nil, nil, err
	}
	handler := reporter.NewHandler(nil)
	linked, err := l.compile(parsed, handler)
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
	if err := v.repair(file); err != nil {
		return nil, nil, err
	}
	linked, err := l.compile(parsed, reporter.NewHandler(nil))
	if err != nil {
		return nil, nil, err
	}
	if _, err := options.InterpretOptionsLenient(linked); err != nil {
		return nil, nil, err
	}
	dropUninterpretedOptions(file)
	return v, linked, nil
}

func (l *linking) compile(parsed parser.Result, handler *reporter.Handler) (linker.Result, error) {
	imports, err := l.loadAll(parsed.FileDescriptorProto().Dependency)
	if err != nil {
		return nil, err
	}
	return linker.Link(parsed, imports, &l.compiled, handler)
}
