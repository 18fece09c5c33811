package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/format"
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
	name := nameByID(frame.ID, subject)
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
	source, doc, err := d.api.fetch(ctx, name, map[string]*format.Source{})
	if isRefusal(err) || hasStatus(err, http.StatusForbidden) || errors.Is(err, errEndlessReferences) {
		return nil, fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
	if err != nil {
		return nil, err
	}
	parsed, err := doc.Type.Parse(source, format.Lenient)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
	return parsed, nil
}
