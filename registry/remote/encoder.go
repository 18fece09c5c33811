package remote

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/format"
)

// Choice names a registered schema.
type Choice struct {
	Subject string
	// Version is 0 for the latest.
	Version int32
	// ID, if set, takes the place of Version. Subject is then only where it is sought first.
	ID int32
	// Message is a Protobuf message's name, or empty for the first one.
	Message string
}

func (c Choice) name() schemaName {
	switch {
	case c.ID != 0:
		return nameByID(c.ID, c.Subject)
	case c.Version != 0:
		return schemaName{path: fmt.Sprintf("%s/%d", versionsPath(c.Subject), c.Version), liveOnly: true}
	}
	return schemaName{path: versionsPath(c.Subject) + "/latest", liveOnly: true}
}

// Encoder turns JSON into keys or values of one schema.
type Encoder struct {
	id     int32
	encode format.Encoder
}

// NewEncoder fetches the schema, with all that it refers to.
func NewEncoder(ctx context.Context, client *sr.Client, choice Choice) (*Encoder, error) {
	source, doc, err := api{client}.fetch(ctx, choice.name(), map[string]*format.Source{})
	if err != nil {
		return nil, err
	}
	parsed, err := doc.Type.Parse(source, format.Lenient)
	if err != nil {
		return nil, err
	}
	encode, err := parsed.Encoder(choice.Message)
	if err != nil {
		return nil, err
	}
	return &Encoder{cmp.Or(choice.ID, doc.ID), encode}, nil
}

// Encode returns what one of Confluent's serializers would write, or names the field
// that does not fit.
func (e *Encoder) Encode(text []byte) ([]byte, error) {
	payload, err := e.encode(text)
	if err != nil {
		return nil, fmt.Errorf("it does not fit schema %d: %w", e.id, err)
	}
	return registry.Framed(e.id, payload), nil
}
