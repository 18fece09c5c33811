package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/recordline"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/remote"
)

// maxDecodeWarnings keeps a topic with binary keys from filling the screen.
const maxDecodeWarnings = 10

// recordDecoder applies registered schemas for consume.
type recordDecoder struct {
	schemas  *remote.Decoder
	warnings int
}

// decoded holds a record's key and value as JSON, or nil where no schema applies.
type decoded struct{ key, value []byte }

// decode on a nil recordDecoder decodes nothing.
func (d *recordDecoder) decode(ctx context.Context, r *client.Record) (out decoded, err error) {
	if d == nil {
		return out, nil
	}
	if out.key, err = d.decodeField(ctx, r, registry.Key, r.Key); err != nil {
		return out, err
	}
	out.value, err = d.decodeField(ctx, r, registry.Value, r.Value)
	return out, err
}

func (d *recordDecoder) decodeField(ctx context.Context, r *client.Record, field registry.Field, data []byte) ([]byte, error) {
	var header []byte
	for _, h := range r.Headers {
		if h.Key == field.Header() {
			header = h.Value
		}
	}
	frame, ok := registry.Unframe(header, data)
	if !ok {
		return nil, nil
	}
	text, err := d.schemas.Decode(ctx, frame, field.Subject(r.Topic))
	if !errors.Is(err, remote.ErrUndecodable) {
		return text, err
	}
	d.warnings++
	if d.warnings <= maxDecodeWarnings {
		fmt.Fprintf(os.Stderr, "sluice: the %s at offset %d of %s/%d is printed as it is, since %s\n", field, r.Offset, r.Topic, r.Partition, printable(err.Error()))
	}
	return nil, nil
}

// line puts JSON in place of the strings that stand for the bytes.
func (d decoded) line(r *client.Record) recordline.Line {
	key, value := recordline.Field{Value: d.key}, recordline.Field{Value: d.value}
	if d.key == nil {
		key = recordline.FieldOf(r.Key)
	}
	if d.value == nil {
		value = recordline.FieldOf(r.Value)
	}
	line := recordline.Line{
		Topic: r.Topic, Partition: &r.Partition, Offset: r.Offset, Timestamp: fmt.Append(nil, r.Timestamp.UnixMilli()),
		Key: key.Value, KeyBase64: key.ValueBase64, Field: value,
	}
	for _, h := range r.Headers {
		line.Headers = append(line.Headers, recordline.Header{Key: h.Key, Field: recordline.FieldOf(h.Value)})
	}
	return line
}

// orRaw fills in the record's own bytes where no schema applies.
func (d decoded) orRaw(r *client.Record) decoded {
	if d.key == nil {
		d.key = r.Key
	}
	if d.value == nil {
		d.value = r.Value
	}
	return d
}
