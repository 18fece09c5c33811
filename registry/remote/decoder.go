package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/rest"
)

// ErrUndecodable marks a failure that is about one record, and not about reaching the registry.
var ErrUndecodable = errors.New("it cannot be decoded")

// maxKnown bounds a Decoder's memory. Binary keys can look like any number of ids.
const maxKnown = 1024

// Decoder turns keys and values into JSON. It is for one goroutine.
type Decoder struct {
	api   api
	known map[schemaName]outcome
}

type schemaName struct{ path, subject string }

type outcome struct {
	parsed format.Schema
	err    error
}

// NewDecoder returns a Decoder that asks a registry once for each schema.
func NewDecoder(client *sr.Client) *Decoder {
	return &Decoder{api{client}, map[schemaName]outcome{}}
}

// Decode seeks the frame's schema under subject first.
func (d *Decoder) Decode(ctx context.Context, frame registry.Frame, subject string) ([]byte, error) {
	name := schemaName{fmt.Sprint("/schemas/ids/", frame.ID), subject}
	if frame.GUID != "" {
		name = schemaName{path: "/schemas/guids/" + frame.GUID}
	}
	found, asked := d.known[name]
	if !asked {
		found.parsed, found.err = d.load(ctx, name)
		if found.err != nil && !errors.Is(found.err, ErrUndecodable) {
			return nil, found.err
		}
		if len(d.known) == maxKnown {
			clear(d.known)
		}
		d.known[name] = found
	}
	if found.err != nil {
		return nil, found.err
	}
	text, err := found.parsed.Decode(frame.Payload)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
	return text, nil
}

func (d *Decoder) load(ctx context.Context, name schemaName) (format.Schema, error) {
	source, language, err := d.fetch(ctx, name, map[string]*format.Source{})
	if isRefusal(err) || hasStatus(err, http.StatusForbidden) {
		return nil, fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
	if err != nil {
		return nil, err
	}
	parsed, err := language.Parse(source, format.Lenient)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
	return parsed, nil
}

// fetch gets a schema with all that it refers to. fetched holds those by their
// paths, and a nil for one that is still being fetched.
func (d *Decoder) fetch(ctx context.Context, name schemaName, fetched map[string]*format.Source) (*format.Source, registry.Type, error) {
	var doc rest.Document
	query := url.Values{"subject": {name.subject}, "deleted": {"true"}, "referenceFormat": {"qualified"}}
	if err := d.api.get(ctx, name.path, query, &doc); err != nil {
		return nil, "", err
	}
	source := &format.Source{Text: doc.Schema}
	for _, ref := range doc.References {
		path := fmt.Sprintf("%s/%d", versionsPath(ref.Subject), ref.Version)
		referent, started := fetched[path]
		if started && referent == nil || len(fetched) > registry.MaxReferences {
			return nil, "", fmt.Errorf("%w: its schema refers to itself, or to more than %d others", ErrUndecodable, registry.MaxReferences)
		}
		if !started {
			fetched[path] = nil
			var err error
			if referent, _, err = d.fetch(ctx, schemaName{path: path}, fetched); err != nil {
				return nil, "", err
			}
			fetched[path] = referent
		}
		source.References = append(source.References, format.Reference{Name: ref.Name, Source: referent})
	}
	return source, doc.Type, nil
}
