package registry

import (
	"cmp"

	"github.com/sluice/sluice/registry/avro"
	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/jsonschema"
	"github.com/sluice/sluice/registry/protobuf"
)

// Type is a schema language.
type Type string

// The languages.
const (
	Avro     Type = "AVRO"
	JSON     Type = "JSON"
	Protobuf Type = "PROTOBUF"
)

var parsers = map[Type]format.Parser{
	Avro: avro.Parse, JSON: jsonschema.Parse, Protobuf: protobuf.Parse,
}

// Parse checks a source in this language. No language means Avro.
func (t Type) Parse(source *format.Source, strictness format.Strictness) (format.Schema, error) {
	t = cmp.Or(t, Avro)
	parse := parsers[t]
	if parse == nil {
		return nil, Errorf(CodeInvalidSchema, "Invalid schema type %.40q: it must be AVRO, JSON or PROTOBUF", t)
	}
	parsed, err := parse(source, strictness)
	if err != nil {
		return nil, t.invalid(err)
	}
	return parsed, nil
}

func (t Type) invalid(why error) error {
	return Errorf(CodeInvalidSchema, "Invalid schema of type %s: %v", t, why)
}

// closure is a schema with all that it refers to, taken from the catalog so that
// it can be parsed without a lock.
type closure struct {
	language Type
	source   *format.Source
	// referents holds what each place held, and sources what was made of that.
	referents map[place]*stored
	sources   map[*stored]*format.Source
	bytes     int
}

func (c *catalog) closure(context string, s Schema) (*closure, error) {
	cl := &closure{language: s.Type, referents: map[place]*stored{}, sources: map[*stored]*format.Source{}}
	var err error
	cl.source, err = cl.add(c, context, s)
	return cl, err
}

// closureOf is for a schema that was in the catalog a moment ago.
func (r *Registry) closureOf(context string, s Schema) (*closure, error) {
	return peek(r, func(c *catalog) (*closure, error) { return c.closure(context, s) })
}

func (cl *closure) add(c *catalog, context string, s Schema) (_ *format.Source, err error) {
	cl.bytes += len(s.Text)
	if cl.bytes > MaxClosureBytes || len(cl.referents) > MaxReferences {
		return nil, Errorf(CodeTooLarge, "The schema refers, directly or not, to more than %d schemas or %d MiB", MaxReferences, MaxClosureBytes>>20)
	}
	source := &format.Source{Text: s.Text}
	named := map[string]bool{}
	for _, ref := range s.References {
		at := ref.place(context)
		referent := c.schemaAt(at)
		built, started := cl.sources[referent]
		if referent == nil || started && built == nil {
			return nil, badReference(ref, "which is gone")
		}
		if referent.Type != s.Type {
			return nil, Errorf(CodeInvalidSchema, "Invalid schema: it is %s, and its reference %q is %s", s.Type, ref.Name, referent.Type)
		}
		cl.referents[at] = referent
		if !started {
			// The nil marks a source that is being built, so a cycle is noticed.
			cl.sources[referent] = nil
			if built, err = cl.add(c, referent.id.context, referent.Schema); err != nil {
				return nil, err
			}
			cl.sources[referent] = built
		}
		if !named[ref.Name] {
			named[ref.Name] = true
			source.References = append(source.References, format.Reference{Name: ref.Name, Source: built})
		}
	}
	return source, nil
}

func badReference(ref Reference, why string) error {
	return Errorf(CodeInvalidSchema, "Invalid schema: its reference %q is to version %d of the subject %q, %s", ref.Name, ref.Version, ref.Subject, why)
}

func (cl *closure) parse(strictness format.Strictness) (format.Schema, error) {
	return cl.language.Parse(cl.source, strictness)
}

// parseStored is for a schema that was in the catalog a moment ago.
func (r *Registry) parseStored(s *stored, strictness format.Strictness) (format.Schema, error) {
	cl, err := r.closureOf(s.id.context, s.Schema)
	if err != nil {
		return nil, err
	}
	return cl.parse(strictness)
}

// stillThere confirms that references hold what they held when they were parsed.
func (c *catalog) stillThere(cl *closure) error {
	for at, referent := range cl.referents {
		if now := c.schemaAt(at); now == nil || now.id != referent.id || now.Text != referent.Text {
			return Errorf(CodeInvalidSchema, "Invalid schema: version %d of the subject %q, to which it refers, has just been deleted", at.number, at.subject)
		}
	}
	return nil
}
