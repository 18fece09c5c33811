// Package jsonschema parses JSON Schemas of drafts 4, 6, 7, 2019-09 and 2020-12,
// compares them, and holds records against them.
//
// A reader is compatible with a writer if it accepts every value that the writer
// accepts. The comparison looks for a proof of that, and without one refuses. It
// may forget a constraint of the writer, but never one of the reader, apart from
// two that Confluent's registry overlooks too and that ordinary changes need: a
// required property that has a default may be missing, and the branches of a oneOf
// may overlap.
package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/registry/format"
)

// rootURL is where a schema without an $id is taken to be.
const rootURL = "registry:///"

type node = jsonschema.Schema

type schema struct {
	root *node
	doc  any
	// compiled holds the documents that the library compiled, by address.
	compiled map[string]any
	// anchors finds the dynamic anchors, by name. It is nil if the library refused the schema.
	anchors func() map[string][]dynamicAnchor
}

// noLoader replaces the library's loader, which reads files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

func rootAddress() *url.URL { return &url.URL{Scheme: "registry", Path: "/"} }

// Parse checks a schema against its draft, which is 7 unless $schema names another
// that is known. A $ref may lead to its references, and to nothing else outside it.
// Where several references have one name, the first holds, depth first.
func Parse(source *format.Source, strictness format.Strictness) (format.Schema, error) {
	if s, err := compile(source); err == nil {
		return s, nil
	}
	d, err := readDocuments(source)
	if err != nil {
		return nil, err
	}
	b := builder{documents: d, nodes: map[*format.Object]*node{}}
	s := &schema{root: b.node(d.docs[source]), doc: d.docs[source]}
	if strictness == format.Strict || s.root == nil {
		// What the library refused may lie in a reference, which is no fault of this schema.
		if err := checkAlone(s.doc); err != nil {
			return nil, err
		}
		if b.missing != "" {
			return nil, fmt.Errorf("the $ref %.200q is not among the schema's references and definitions", b.missing)
		}
	}
	return s, nil
}

func newCompiler() *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(parsePattern)
	return compiler
}

func compile(source *format.Source) (*schema, error) {
	l := loading{compiler: newCompiler(), added: map[string]any{}}
	doc, err := l.add(rootAddress(), source)
	if err != nil {
		return nil, err
	}
	root, err := l.compiler.Compile(rootURL)
	return &schema{root, doc, l.added, sync.OnceValue(l.dynamicAnchors)}, err
}

// checkAlone checks a document against its draft, which the library does before it
// misses any other document.
func checkAlone(doc any) error {
	plain := format.Unordered(doc)
	if top, ok := plain.(map[string]any); ok && drafts[metaschemaOf(doc)] == 0 {
		delete(top, "$schema")
	}
	compiler := newCompiler()
	if err := compiler.AddResource(rootURL, plain); err != nil {
		return err
	}
	_, err := compiler.Compile(rootURL)
	if _, missesOther := errors.AsType[*jsonschema.LoadURLError](err); err == nil || missesOther {
		return nil
	}
	return errors.New(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), rootURL, "")), " "))
}

type loading struct {
	limits
	compiler *jsonschema.Compiler
	added    map[string]any
}

// add puts each reference where a $ref of its name would look for it.
func (l *loading) add(at *url.URL, source *format.Source) (any, error) {
	at.Fragment, at.RawFragment = "", ""
	if first, known := l.added[at.String()]; known {
		return first, nil
	}
	doc, err := l.read(source.Text, at.String())
	l.added[at.String()] = doc
	if err == nil {
		err = l.compiler.AddResource(at.String(), format.Unordered(doc))
	}
	if err != nil {
		return nil, err
	}
	for _, key := range []string{"$id", "id"} {
		if id, ok := member(doc, key).(string); ok {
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
	return member(member(s.doc, "properties"), name) != nil
}

// Decode returns the payload, which is JSON already. It does not validate it.
func (s *schema) Decode(payload []byte) ([]byte, error) {
	var compact bytes.Buffer
	err := json.Compact(&compact, payload)
	return compact.Bytes(), err
}

// Encoder returns one that validates a text, and drops its spacing.
func (s *schema) Encoder(message string) (format.Encoder, error) {
	if message != "" {
		return nil, format.ErrNoMessages
	}
	checker := s.Checker()
	return func(text []byte) ([]byte, error) {
		var effort format.Effort
		effort.Earn(len(text))
		if err := checker.Check(format.Payload{Data: text}, &effort); err != nil {
			return nil, err
		}
		return s.Decode(text)
	}, nil
}
