package protobuf

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/registry/format"
)

// printer lays out an outline as Confluent's registry does, down to the blank lines,
// since a schema's GUID is a hash of the text. Each kind of element has its section,
// in a fixed order.
type printer struct {
	text  []byte
	depth int
	// plain leaves out extensions, and custom options other than Confluent's.
	plain bool
}

func (p *printer) print(o *outline) (string, error) {
	p.file(o)
	if len(p.text) > format.MaxTextBytes {
		return "", fmt.Errorf("it takes more than %d MiB when it is printed", format.MaxTextBytes>>20)
	}
	return string(p.text), nil
}

// write adds text that has no line break but at its end. It stops past the limit.
func (p *printer) write(parts ...string) {
	if len(p.text) > format.MaxTextBytes {
		return
	}
	if len(p.text) > 0 && p.text[len(p.text)-1] == '\n' {
		p.text = append(p.text, strings.Repeat("  ", p.depth)...)
	}
	for _, part := range parts {
		p.text = append(p.text, part...)
	}
}

// endLine indents a blank line like the braces around it.
func (p *printer) endLine() {
	depth := p.depth
	p.depth = max(depth-1, 0)
	p.write("\n")
	p.depth = depth
}

// section ends the line of an opening brace, or else leaves a line blank, and then
// prints the items. It does nothing if there are none.
func section[T any](p *printer, items []T, printItem func(T)) {
	if len(items) > 0 {
		p.endLine()
	}
	each(items, printItem)
}

func each[T any](items []T, printItem func(T)) {
	for _, item := range items {
		printItem(item)
	}
}

func (p *printer) braces(printInside func()) {
	p.write("{")
	p.depth++
	printInside()
	p.depth--
	p.write("}")
}

func (p *printer) declaration(keyword, name string, printInside func()) {
	p.write(keyword, " ", name, " ")
	p.braces(printInside)
	p.endLine()
}

func (p *printer) file(o *outline) {
	if o.syntax != "" {
		p.write("syntax = ", quote(o.syntax), ";\n")
	}
	if o.edition != "" {
		p.write("edition = ", quote(o.edition), ";\n")
	}
	if o.pkg != "" {
		p.write("package ", o.pkg, ";\n")
	}
	var imports []string
	for _, modifier := range importModifiers {
		for _, path := range o.imports[modifier] {
			imports = append(imports, modifier+quote(path))
		}
	}
	section(p, imports, func(path string) { p.write("import ", path, ";\n") })
	section(p, p.kept(o.options), p.optionStatement)
	p.types(&o.message)
	p.extends(o.extends)
	section(p, o.services, p.service)
}

func (p *printer) types(m *message) {
	if len(m.messages)+len(m.enums) > 0 {
		p.endLine()
	}
	each(m.messages, func(nested *message) { p.declaration("message", nested.name, func() { p.body(nested) }) })
	each(m.enums, p.enum)
}

func (p *printer) extends(extends []*block) {
	if !p.plain {
		section(p, extends, func(b *block) { p.block("extend", b) })
	}
}

func (p *printer) body(m *message) {
	fields, groups := splitGroups(m.fields)
	section(p, m.reserved, func(r ranges) { p.ranges("reserved", r) })
	section(p, p.kept(m.options), p.optionStatement)
	section(p, fields, p.field)
	section(p, m.oneofs, func(b *block) { p.block("oneof", b) })
	section(p, groups, p.field)
	if !p.plain {
		section(p, m.extensions, func(r ranges) { p.ranges("extensions", r) })
	}
	p.extends(m.extends)
	p.types(m)
}

func splitGroups(all []*field) (fields, groups []*field) {
	for _, f := range all {
		if f.group == nil {
			fields = append(fields, f)
		} else {
			groups = append(groups, f)
		}
	}
	return fields, groups
}

func (p *printer) block(keyword string, b *block) {
	fields, groups := splitGroups(b.fields)
	p.declaration(keyword, b.name, func() {
		section(p, p.kept(b.options), p.optionStatement)
		section(p, fields, p.field)
		section(p, groups, p.field)
	})
}

func (p *printer) enum(e *enum) {
	p.declaration("enum", e.name, func() {
		if len(e.reserved)+len(e.options)+len(e.values) > 0 {
			p.endLine()
		}
		each(e.reserved, func(r ranges) { p.ranges("reserved", r) })
		each(p.kept(e.options), p.optionStatement)
		each(e.values, p.field)
	})
}

// field also prints an enum's value, which has no type.
func (p *printer) field(f *field) {
	if f.label != "" {
		p.write(f.label, " ")
	}
	switch {
	case f.group != nil:
		p.write("group ")
	case f.key != "":
		p.write("map<", f.key, ", ", f.typ, "> ")
	case f.typ != "":
		p.write(f.typ, " ")
	}
	p.write(f.name, " = ", fmt.Sprint(f.number))
	p.bracketedOptions(f.options)
	if f.group != nil {
		p.write(" ")
		p.braces(func() { p.body(f.group) })
	} else {
		p.write(";")
	}
	p.endLine()
}

func (p *printer) ranges(keyword string, r ranges) {
	items := slices.Clone(r.names)
	for _, s := range r.spans {
		switch {
		case !s.isRange:
			items = append(items, fmt.Sprint(s.first))
		case s.last == toMax:
			items = append(items, fmt.Sprint(s.first, " to max"))
		default:
			items = append(items, fmt.Sprint(s.first, " to ", s.last))
		}
	}
	p.write(keyword, " ", strings.Join(items, ", "))
	p.bracketedOptions(r.options)
	p.write(";\n")
}

func (p *printer) service(s *service) {
	p.declaration("service", s.name, func() {
		section(p, p.kept(s.options), p.optionStatement)
		section(p, s.methods, p.method)
	})
}

func (p *printer) method(m *method) {
	stream := map[bool]string{true: "stream "}
	p.write("rpc ", m.name, " (", stream[m.inputStream], m.input, ") returns (", stream[m.outputStream], m.output, ")")
	if options := p.kept(m.options); len(options) > 0 {
		p.write(" ")
		p.braces(func() { section(p, options, p.optionStatement) })
	}
	p.write(";\n")
}

func (p *printer) kept(options []option) []option {
	if !p.plain {
		return options
	}
	return slices.DeleteFunc(slices.Clone(options), func(o option) bool {
		return strings.HasPrefix(o.path[0], "(") && !strings.HasPrefix(o.path[0], "(confluent.")
	})
}

func (p *printer) optionStatement(o option) {
	p.write("option ")
	p.option(o)
	p.write(";\n")
}

func (p *printer) bracketedOptions(options []option) {
	if options := p.kept(options); len(options) > 0 {
		p.write(" ")
		brackets(p, options, len(options) == 1, p.option)
	}
}

func (p *printer) option(o option) {
	p.write(strings.Join(o.path, "."), " = ")
	if list, ok := o.value.([]any); ok {
		brackets(p, list, len(list) == 1, p.value)
	} else {
		p.value(o.value)
	}
}

func brackets[T any](p *printer, items []T, inline bool, printItem func(T)) {
	p.write("[")
	if inline {
		each(items, printItem)
	} else {
		p.depth++
		lines(p, items, printItem)
		p.depth--
	}
	p.write("]")
}

// lines gives each item a line, with commas between them.
func lines[T any](p *printer, items []T, printItem func(T)) {
	for i, item := range items {
		if i > 0 {
			p.write(",")
		}
		p.endLine()
		printItem(item)
	}
	p.endLine()
}

func (p *printer) value(value any) {
	switch value := value.(type) {
	case word:
		p.write(string(value))
	case string:
		p.write(quote(value))
	case []any:
		brackets(p, value, false, p.value)
	case *format.Object:
		p.braces(func() {
			lines(p, value.Keys, func(key string) {
				p.write(key, ": ")
				p.value(value.Values[key])
			})
		})
	}
}

func quote(text string) string {
	const escaped, letters = "\a\b\f\n\r\t\v\\'\"", `abfnrtv\'"`
	quoted := []byte{'"'}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch i := strings.IndexByte(escaped, text[0]); {
		case i >= 0:
			quoted = append(quoted, '\\', letters[i])
		case r < ' ' || r == utf8.RuneError && size == 1:
			quoted = fmt.Appendf(quoted, `\%03o`, text[0])
		default:
			quoted = append(quoted, text[:size]...)
		}
		text = text[size:]
	}
	return string(append(quoted, '"'))
}
