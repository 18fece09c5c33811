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

// decodeMode is what consume does with a field that names a schema.
type decodeMode int

const (
	decodeNone decodeMode = iota
	// suggestDecoding mentions --decode once.
	suggestDecoding
	// decodeIfPossible was not asked for, so a registry that cannot be used only ends it.
	decodeIfPossible
	decodeAll
)

// recordDecoder applies registered schemas for consume.
type recordDecoder struct {
	*app
	mode decodeMode
	// schemas is nil until the registry is needed.
	schemas  *remote.Decoder
	warnings int
}

func (d *recordDecoder) connect() error {
	if d.schemas != nil {
		return nil
	}
	schemas, err := d.dialRegistry()
	if err == nil {
		d.schemas = remote.NewDecoder(schemas)
	}
	return err
}

// decoded holds a record's key and value as JSON, or nil where no schema applies.
type decoded struct{ key, value []byte }

func (d *recordDecoder) decode(ctx context.Context, r *client.Record) (decoded, error) {
	switch d.mode {
	case decodeNone:
		return decoded{}, nil
	case suggestDecoding:
		if _, ok := frameOf(r, registry.Value, r.Value); ok {
			d.mode = decodeNone
			fmt.Fprintln(os.Stderr, "sluice: these values seem to name a schema; --decode prints them as JSON, and --raw as they are")
		}
		return decoded{}, nil
	default:
	}
	out, err := d.decodeFields(ctx, r)
	if err != nil && d.mode == decodeIfPossible {
		d.mode = decodeNone
		fmt.Fprintln(os.Stderr, "sluice: records are printed as they are, since the schema registry cannot be used:", d.explain(ctx, err))
		return decoded{}, nil
	}
	return out, err
}

func (d *recordDecoder) decodeFields(ctx context.Context, r *client.Record) (out decoded, err error) {
	if out.key, err = d.decodeField(ctx, r, registry.Key, r.Key); err != nil {
		return out, err
	}
	out.value, err = d.decodeField(ctx, r, registry.Value, r.Value)
	return out, err
}

func frameOf(r *client.Record, field registry.Field, data []byte) (registry.Frame, bool) {
	var header []byte
	for _, h := range r.Headers {
		if h.Key == field.Header() {
			header = h.Value
		}
	}
	return registry.Unframe(header, data)
}

func (d *recordDecoder) decodeField(ctx context.Context, r *client.Record, field registry.Field, data []byte) ([]byte, error) {
	frame, ok := frameOf(r, field, data)
	if !ok {
		return nil, nil
	}
	if err := d.connect(); err != nil {
		return nil, err
	}
	text, err := d.schemas.Decode(ctx, frame, field.Subject(r.Topic))
	if !errors.Is(err, remote.ErrUndecodable) {
		return text, err
	}
	if d.mode == decodeIfPossible && field == registry.Key { // Any small number in binary looks like a frame.
		return nil, nil
	}
	d.warnings++
	if d.warnings <= maxDecodeWarnings {
		fmt.Fprintf(os.Stderr, "sluice: the %s at offset %d of %s/%d is printed as it is, since %s\n", field, r.Offset, r.Topic, r.Partition, printable(err.Error()))
	}
	return nil, nil
}

// line puts JSON in place of the strings that stand for the bytes.
func (d decoded) line(r *client.Record) recordline.Line {
	key, value := lineField(d.key, r.Key), lineField(d.value, r.Value)
	line := recordline.Line{
		Topic: r.Topic, Partition: &r.Partition, Offset: r.Offset, Timestamp: fmt.Append(nil, r.Timestamp.UnixMilli()),
		Key: key.Value, KeyBase64: key.ValueBase64, Field: value,
	}
	for _, h := range r.Headers {
		line.Headers = append(line.Headers, recordline.Header{Key: h.Key, Field: recordline.FieldOf(h.Value)})
	}
	return line
}

// lineField keeps the bytes of a null that a schema has encoded, since a copy would
// otherwise make it a tombstone.
func lineField(asJSON, raw []byte) recordline.Field {
	switch {
	case asJSON == nil:
		return recordline.FieldOf(raw)
	case string(asJSON) == "null":
		return recordline.Field{ValueBase64: raw}
	}
	return recordline.Field{Value: asJSON}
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
