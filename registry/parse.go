package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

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

func (c *catalog) closure(s Schema) (*closure, error) {
	cl := &closure{language: s.Type, referents: map[place]*stored{}, sources: map[*stored]*format.Source{}}
	var err error
	cl.source, err = cl.add(c, s)
	return cl, err
}

func (cl *closure) add(c *catalog, s Schema) (_ *format.Source, err error) {
	cl.bytes += len(s.Text)
	if cl.bytes > MaxClosureBytes || len(cl.referents) > MaxReferences {
		return nil, Errorf(CodeTooLarge, "The schema refers, directly or not, to more than %d schemas or %d MiB", MaxReferences, MaxClosureBytes>>20)
	}
	source := &format.Source{Text: s.Text}
	for _, ref := range s.References {
		referent := c.schemas[c.bindings[ref.place()].ID]
		if source, started := cl.sources[referent]; referent == nil || started && source == nil {
			return nil, Errorf(CodeInvalidSchema, "Invalid schema: its reference %q is to version %d of the subject %q, which is gone", ref.Name, ref.Version, ref.Subject)
		}
		if referent.Type != s.Type {
			return nil, Errorf(CodeInvalidSchema, "Invalid schema: it is %s, and its reference %q is %s", s.Type, ref.Name, referent.Type)
		}
		cl.referents[ref.place()] = referent
		if cl.sources[referent] == nil {
			// The nil marks a source that is being built, so a cycle is noticed.
			cl.sources[referent] = nil
			if cl.sources[referent], err = cl.add(c, referent.Schema); err != nil {
				return nil, err
			}
		}
		source.References = append(source.References, format.Reference{Name: ref.Name, Source: cl.sources[referent]})
	}
	return source, nil
}

func (cl *closure) parse() (format.Schema, error) {
	parse := parsers[cl.language]
	if parse == nil {
		return nil, Errorf(CodeInvalidSchema, "Invalid schema type %.40q: it must be AVRO, JSON or PROTOBUF", cl.language)
	}
	parsed, err := parse(cl.source, format.Strict)
	if err != nil {
		return nil, Errorf(CodeInvalidSchema, "Invalid %s schema: %v", cl.language, err)
	}
	return parsed, nil
}

// candidate is a valid schema that a caller has sent.
type candidate struct {
	stored
	closure *closure
	parsed  format.Schema
}

// prepare checks a schema. show says which versions it may refer to.
func (a Access) prepare(ctx context.Context, s Schema, show Show) (*candidate, error) {
	s.Type = Type(strings.ToUpper(string(cmp.Or(s.Type, Avro))))
	s.Text = strings.TrimPrefix(s.Text, "\ufeff")
	switch {
	case len(s.Text) > MaxSchemaBytes:
		return nil, Errorf(CodeTooLarge, "The schema has %d bytes, and the limit is %d", len(s.Text), MaxSchemaBytes)
	case len(s.References) > MaxReferences:
		return nil, Errorf(CodeTooLarge, "The schema has %d references, and the limit is %d", len(s.References), MaxReferences)
	case strings.TrimSpace(s.Text) == "":
		return nil, Errorf(CodeInvalidSchema, "Invalid schema: it is empty")
	case !utf8.ValidString(s.Text) || strings.ContainsFunc(s.Text, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\f\r", r) }):
		return nil, Errorf(CodeInvalidSchema, "Invalid schema: it has a control character, or is not UTF-8")
	}
	s.References = slices.Clone(s.References)
	cl, err := view(ctx, a.Registry, func(c *catalog) (*closure, error) {
		if err := a.pin(c, s.References, show); err != nil {
			return nil, err
		}
		return c.closure(s)
	})
	if err != nil {
		return nil, err
	}
	return parsing(ctx, a.Registry, func() (*candidate, error) {
		parsed, err := cl.parse()
		if err != nil {
			return nil, err
		}
		identity, err := parsed.LegacyIdentity()
		if err != nil {
			return nil, Errorf(CodeInvalidSchema, "Invalid %s schema: %v", s.Type, err)
		}
		return &candidate{stored{Schema: s, Digest: digest(s, identity)}, cl, parsed}, nil
	})
}

// pin checks references, and replaces Latest by a number.
func (a Access) pin(c *catalog, references []Reference, show Show) error {
	names := map[string]bool{}
	for i, ref := range references {
		if ref.Name == "" || len(ref.Name) > format.MaxNameBytes || names[ref.Name] {
			return Errorf(CodeInvalidSchema, "Invalid schema: each reference needs a name of its own, of 1 to %d bytes, unlike %.100q", format.MaxNameBytes, ref.Name)
		}
		names[ref.Name] = true
		if err := a.check(Read, ref.Subject); err != nil {
			return err
		}
		v, err := c.find(ref.Subject, ref.Version, show)
		if err != nil {
			return Errorf(CodeInvalidSchema, "Invalid schema: its reference %q is to version %d of the subject %q, which does not exist", ref.Name, ref.Version, ref.Subject)
		}
		references[i].Version = v.Number
	}
	return nil
}

func digest(s Schema, identity []byte) string {
	h := sha256.New()
	for _, ref := range slices.SortedFunc(slices.Values(s.References), func(a, b Reference) int { return strings.Compare(a.Name, b.Name) }) {
		fmt.Fprintf(h, "%q %q %d\n", ref.Name, ref.Subject, ref.Version)
	}
	fmt.Fprintf(h, "%s\n%s", s.Type, identity)
	return hex.EncodeToString(h.Sum(nil))
}

// stillThere confirms that references hold what they held when they were parsed.
func (c *catalog) stillThere(cl *closure) error {
	for at, referent := range cl.referents {
		if c.schemas[c.bindings[at].ID] != referent {
			return Errorf(CodeInvalidSchema, "Invalid schema: version %d of the subject %q, to which it refers, has just been deleted", at.number, at.subject)
		}
	}
	return nil
}

// closureOf is for a schema that was in the catalog a moment ago.
func (r *Registry) closureOf(s Schema) (*closure, error) {
	return peek(r, func(c *catalog) (*closure, error) {
		for _, ref := range s.References {
			if _, ok := c.bindings[ref.place()]; !ok {
				return nil, Errorf(CodeSchemaNotFound, "The schema has just been deleted")
			}
		}
		return c.closure(s)
	})
}

// Text returns a registered schema as it was sent. The exception is Protobuf,
// which comes as a descriptor in base64 if serialized is set, and else as a
// .proto file.
func (r *Registry) Text(ctx context.Context, s Schema, serialized bool) (string, error) {
	if s.Type != Protobuf || protobuf.IsSerialized(s.Text) == serialized {
		return s.Text, nil
	}
	cl, err := r.closureOf(s)
	if err != nil {
		return "", err
	}
	return parsing(ctx, r, func() (string, error) {
		parsed, err := cl.parse()
		if err != nil {
			return "", err
		}
		if serialized {
			return parsed.Text(format.Serialized)
		}
		return parsed.Text(format.Canonical)
	})
}
