package registry

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/sluice/sluice/registry/format"
)

// MaxRecordBytes bounds what Decode takes.
const MaxRecordBytes = 4 << 20

// headerBytes are a zero and a big-endian schema id.
const headerBytes = 5

// ErrNotFramed marks a key or value that does not start as Confluent's serializers start one.
var ErrNotFramed = errors.New("the record does not start with a schema id")

// Decoded is a record's key or value as JSON.
type Decoded struct {
	ID   int32
	Type Type
	JSON json.RawMessage
}

// Decode turns a key or value written by one of Confluent's serializers into
// JSON. The caller must be allowed to read the schema. data is only borrowed.
func (a Access) Decode(ctx context.Context, data []byte) (Decoded, error) {
	if len(data) < headerBytes || data[0] != 0 {
		return Decoded{}, ErrNotFramed
	}
	id := int32(binary.BigEndian.Uint32(data[1:]))
	s, err := a.stored(ctx, id)
	if err != nil {
		return Decoded{}, err
	}
	if len(data) > MaxRecordBytes {
		return Decoded{}, Errorf(CodeTooLarge, "The record has %d bytes, and at most %d are decoded", len(data), MaxRecordBytes)
	}
	return parsing(ctx, a.Registry, func() (Decoded, error) {
		parsed, err := a.decoder(s)
		if err != nil {
			return Decoded{}, err
		}
		text, err := parsed.Decode(data[headerBytes:])
		if err != nil {
			return Decoded{}, Errorf(CodeBadRequest, "The record cannot be decoded with %s schema %d: %v", s.Type, id, err)
		}
		return Decoded{id, s.Type, text}, nil
	})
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
	cl, err := r.closureOf(s.Schema)
	if err != nil {
		return nil, err
	}
	parsed, err := cl.parse()
	if err != nil {
		return nil, err
	}
	kept, bytes := []decoder{{s, parsed, cl.bytes}}, 0
	for _, known := range d.recent[:min(len(d.recent), maxDecoders)] {
		if bytes += known.bytes; bytes <= maxDecoderBytes {
			kept = append(kept, known)
		}
	}
	d.recent = kept
	return parsed, nil
}
