package registry

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/sluice/sluice/registry/format"
)

// MaxRecordBytes bounds what Decode takes.
const MaxRecordBytes = 4 << 20

// Decoded is a record's key or value as JSON.
type Decoded struct {
	ID   int32
	Type Type
	JSON json.RawMessage
}

// Decode turns a key or value into JSON. The hint is as for ByID. The caller must
// be allowed to read the schema. The payload is only borrowed.
func (a Access) Decode(ctx context.Context, f Frame, hint string) (Decoded, error) {
	s, err := recall(ctx, a.Registry, func(c *catalog) (*stored, error) {
		v, err := a.byFrame(c, f, hint)
		return c.schemas[schemaID{v.Context, v.ID}], err
	})
	if err != nil {
		return Decoded{}, err
	}
	if len(f.Payload) > MaxRecordBytes {
		return Decoded{}, Errorf(CodeTooLarge, "The record has %d bytes, and at most %d are decoded", len(f.Payload), MaxRecordBytes)
	}
	return parsing(ctx, a.Registry, func() (Decoded, error) {
		parsed, err := a.decoder(s)
		if err != nil {
			return Decoded{}, err
		}
		text, err := parsed.Decode(f.Payload)
		if err != nil {
			return Decoded{}, Errorf(CodeBadRequest, "The record cannot be decoded with %s schema %v: %v", s.Type, s.id, err)
		}
		return Decoded{s.id.number, s.Type, text}, nil
	})
}

func (a Access) byFrame(c *catalog, f Frame, hint string) (Version, error) {
	if f.GUID != "" {
		return a.byGUID(c, f.GUID)
	}
	return a.byID(c, f.ID, hint)
}

// decoders holds the schemas parsed last, newest first, since a topic's records
// mostly share a few.
type decoders struct {
	mu     sync.Mutex
	recent []decoder
}

type decoder struct {
	stored *stored
	parsed format.Schema
	bytes  int
}

// The bounds on decoders, apart from the newest.
const (
	maxDecoders     = 32
	maxDecoderBytes = 1 << 20
)

func (r *Registry) decoder(s *stored) (format.Schema, error) {
	d := &r.decoders
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.recent, func(known decoder) bool { return known.stored == s }); i >= 0 {
		return d.recent[i].parsed, nil
	}
	cl, err := r.closureOf(s.id.context, s.Schema)
	if err != nil {
		return nil, err
	}
	parsed, err := cl.parse(format.Lenient)
	if err != nil {
		return nil, err
	}
	kept, bytes := []decoder{{s, parsed, cl.bytes}}, 0
	for _, known := range d.recent[:min(len(d.recent), maxDecoders)] {
		bytes += known.bytes
		if bytes <= maxDecoderBytes {
			kept = append(kept, known)
		}
	}
	d.recent = kept
	return parsed, nil
}
