// Package jsonschema parses JSON Schemas of drafts 4, 6, 7, 2019-09 and 2020-12,
// and compares them.
//
// A reader is compatible with a writer if it accepts every value that the writer
// accepts. The comparison looks for a proof of that, and without one refuses. It
// may forget a constraint of the writer, but never one of the reader.
package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/registry/format"
)

// MaxSubschemas bounds the objects and booleans in a schema and its references,
// since the library's time grows with the square of their number.
const MaxSubschemas = 5000

// rootURL is where a schema without an $id is taken to be.
const rootURL = "registry:///"

type node = jsonschema.Schema

type schema struct {
	root *node
	doc  any
}

// noLoader replaces the library's loader, which reads files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

// Parse checks a schema against its draft, which is 7 unless $schema names
// another. A $ref may lead to its references, and to nothing else outside it.
func Parse(source *format.Source, _ format.Strictness) (format.Schema, error) {
	l := loading{compiler: jsonschema.NewCompiler(), sources: map[string]*format.Source{}}
	l.compiler.DefaultDraft(jsonschema.Draft7)
	l.compiler.UseLoader(noLoader{})
	l.compiler.UseRegexpEngine(parsePattern)
	doc, err := l.add(&url.URL{Scheme: "registry", Path: "/"}, source)
	if err != nil {
		return nil, err
	}
	root, err := l.compiler.Compile(rootURL)
	if missing, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("%q is not among the schema's references", strings.TrimPrefix(missing.URL, rootURL))
	}
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), rootURL, "")), " "))
	}
	return &schema{root, doc}, nil
}

type loading struct {
	compiler   *jsonschema.Compiler
	sources    map[string]*format.Source
	subschemas int
	textBytes  int
}

// add puts each reference where a $ref of its name would look for it.
func (l *loading) add(at *url.URL, source *format.Source) (any, error) {
	at.Fragment, at.RawFragment = "", ""
	if known := l.sources[at.String()]; known != nil {
		if known != source {
			return nil, fmt.Errorf("two different schemas have the name %q", at)
		}
		return nil, nil
	}
	l.sources[at.String()] = source
	// One schema may be reached under many names.
	if l.textBytes += len(source.Text) + len(at.String()); l.textBytes > format.MaxTextBytes {
		return nil, fmt.Errorf("with its references it has more than %d MiB", format.MaxTextBytes>>20)
	}
	doc, err := format.ReadJSON(source.Text, l.check)
	if err == nil {
		err = l.compiler.AddResource(at.String(), format.Unordered(doc))
	}
	if err != nil {
		return nil, err
	}
	object, _ := format.Unordered(doc).(map[string]any)
	for _, key := range []string{"$id", "id"} {
		if id, ok := object[key].(string); ok {
			if at, err = at.Parse(id); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
			break
		}
	}
	for _, ref := range source.References {
		location, err := at.Parse(ref.Name)
		if err == nil {
			_, err = l.add(location, ref.Source)
		}
		if err != nil {
			return nil, fmt.Errorf("reference %q: %w", ref.Name, err)
		}
	}
	return doc, nil
}

func (l *loading) check(key string, value any) (err error) {
	switch value := value.(type) {
	case *format.Object, bool:
		if l.subschemas++; l.subschemas > MaxSubschemas {
			return fmt.Errorf("with its references it has more than %d objects and booleans", MaxSubschemas)
		}
	case string:
		if key == "$id" || key == "id" {
			_, err = new(format.Paths).Add(0, value)
		}
	case json.Number:
		// Numbers are held exactly, so 1e999999 would take a million digits.
		_, exponent, scaled := strings.Cut(strings.ToLower(string(value)), "e")
		if n, err := strconv.Atoi(exponent); len(value) > 400 || scaled && (err != nil || n < -400 || n > 400) {
			return fmt.Errorf("the number %.40s has more than 400 digits", value)
		}
	}
	return err
}

// LegacyIdentity ignores spacing and the order of keys.
func (s *schema) LegacyIdentity() ([]byte, error) { return json.Marshal(format.Unordered(s.doc)) }

// Text drops spacing. Normalized also sorts the keys of every object.
func (s *schema) Text(form format.Form) (string, error) {
	style := format.JSONStyle{SortKeys: form == format.Normalized, Fraction: format.JavaDecimal}
	return string(style.Append(nil, s.doc)), nil
}

func (s *schema) LookupKey() ([]byte, error) {
	text, err := s.Text(format.Canonical)
	return []byte(text), err
}

func (s *schema) HasField(name string) bool {
	top, _ := s.doc.(*format.Object)
	if top == nil {
		return false
	}
	properties, _ := top.Values["properties"].(*format.Object)
	return properties != nil && properties.Values[name] != nil
}

// Decode returns the payload, which is JSON already. It does not validate it.
func (s *schema) Decode(payload []byte) ([]byte, error) {
	var compact bytes.Buffer
	err := json.Compact(&compact, payload)
	return compact.Bytes(), err
}
