package jsonschema

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// documents finds what a $ref leads to, for a schema that the library refuses.
// Wherever two things have one address, the first holds.
type documents struct {
	limits
	root *format.Source
	docs map[*format.Source]any
	// addresses holds documents and objects with an $id, and anchors after a "#".
	addresses map[string]any
	// names holds each reference under its name as it was given.
	names  map[string]any
	places map[*format.Object]place
}

// place is where an object stands.
type place struct {
	document *format.Source
	// resource is the document or the nearest object with an $id, and base its address.
	resource any
	base     *url.URL
	draft    int
}

func readDocuments(source *format.Source) (*documents, error) {
	d := &documents{
		root: source, docs: map[*format.Source]any{},
		addresses: map[string]any{}, names: map[string]any{}, places: map[*format.Object]place{},
	}
	return d, d.add(source, rootAddress())
}

func (d *documents) add(source *format.Source, at *url.URL) error {
	doc, err := d.read(source.Text, at.String())
	if err != nil {
		return err
	}
	d.docs[source] = doc
	setFirst(d.addresses, at.String(), doc)
	d.index(doc, place{source, doc, at, draftOf(doc)})
	if top, ok := doc.(*format.Object); ok {
		at = d.places[top].base
	}
	for _, ref := range source.References {
		location, _ := locate(at, ref.Name)
		if _, known := d.docs[ref.Source]; !known {
			if err := d.add(ref.Source, location); err != nil {
				return fmt.Errorf("reference %q: %w", ref.Name, err)
			}
		}
		setFirst(d.addresses, location.String(), d.docs[ref.Source])
		setFirst(d.names, ref.Name, d.docs[ref.Source])
	}
	return nil
}

func setFirst(m map[string]any, key string, value any) {
	if _, known := m[key]; !known {
		m[key] = value
	}
}

// locate splits a reference into an address and a fragment. What is no URL is a path.
func locate(base *url.URL, ref string) (address *url.URL, fragment string) {
	path, fragment, _ := strings.Cut(ref, "#")
	if plain, err := url.PathUnescape(fragment); err == nil {
		fragment = plain
	}
	if path == "" {
		return base, fragment
	}
	relative, err := url.Parse(path)
	if err != nil {
		relative = &url.URL{Path: path}
	}
	return base.ResolveReference(relative), fragment
}

// draftOf returns the draft that a document's $schema names, or else 7.
func draftOf(doc any) int {
	if draft, known := drafts[metaschemaOf(doc)]; known {
		return draft
	}
	return 7
}

var drafts = map[string]int{
	"draft-04/schema": 4, "draft-06/schema": 6, "draft-07/schema": 7,
	"draft/2019-09/schema": 2019, "draft/2020-12/schema": 2020, "schema": 2020,
}

// metaschemaOf returns the part of $schema that tells the drafts apart.
func metaschemaOf(doc any) string {
	address, _ := member(doc, "$schema").(string)
	_, path, _ := strings.Cut(strings.TrimSuffix(address, "#"), "://json-schema.org/")
	return path
}

// member returns nil if value is no object, or lacks the key.
func member(value any, key string) any {
	if object, ok := value.(*format.Object); ok {
		return object.Values[key]
	}
	return nil
}

func (d *documents) index(value any, at place) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			d.index(item, at)
		}
	case *format.Object:
		at = d.identify(value, at)
		d.places[value] = at
		for _, key := range value.Keys {
			d.index(value.Values[key], at)
		}
	}
}

// identify enters an object's $id and anchors, and returns its own place.
func (d *documents) identify(object *format.Object, at place) place {
	key := "$id"
	if at.draft == 4 {
		key = "id"
	}
	id, _ := object.Values[key].(string)
	address, anchor := locate(at.base, id)
	// Relative ids add up, so their length needs a bound of its own.
	if address != at.base && len(address.Path) <= format.MaxNameBytes {
		at.resource, at.base = object, address
		setFirst(d.addresses, address.String(), object)
	}
	for _, anchor := range texts([]any{anchor, object.Values["$anchor"], object.Values["$dynamicAnchor"]}) {
		if anchor != "" {
			setFirst(d.addresses, at.base.String()+"#"+anchor, object)
		}
	}
	return at
}

// resolve returns the value that a $ref leads to, or nil. Confluent takes the names
// of all references as relative to the outermost schema, so those are tried too.
func (d *documents) resolve(from place, ref string) any {
	address, fragment := locate(from.base, ref)
	path, _, _ := strings.Cut(ref, "#")
	fromRoot := strings.TrimPrefix(address.String(), rootURL)
	candidates := []any{d.addresses[address.String()], d.names[path], d.names[fromRoot]}
	if path == "" {
		candidates = slices.Insert(candidates, 0, from.resource)
	}
	for _, resource := range candidates {
		if target := d.within(resource, fragment); target != nil {
			return target
		}
	}
	return nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// within follows a fragment, which is an anchor or a JSON pointer.
func (d *documents) within(value any, fragment string) any {
	if object, ok := value.(*format.Object); ok && fragment != "" && fragment[0] != '/' {
		return d.addresses[d.places[object].base.String()+"#"+fragment]
	}
	return follow(value, fragment)
}

// follow returns the value at a JSON pointer, or nil.
func follow(value any, pointer string) any {
	for _, step := range strings.Split(pointer, "/")[1:] {
		items, _ := value.([]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			value = items[i]
		} else {
			value = member(value, pointerEscapes.Replace(step))
		}
	}
	return value
}
