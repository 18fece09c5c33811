package console

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/registry"
)

// schemaRef is the version of a subject that a field names. It has no subject if that has been deleted for good.
type schemaRef struct {
	ID      int32         `json:"id"`
	Type    registry.Type `json:"type"`
	Subject string        `json:"subject"`
	Version int32         `json:"version"`
}

// fieldReader reads the records of one topic for one request. It looks each schema
// up once, since one that is missing is sought in the gateway's state each time.
type fieldReader struct {
	schemas registry.Access
	topic   string
	known   map[schemaName]*knownSchema
	// hasSubject says whether the topic has a subject for its keys or values, once that has been asked.
	hasSubject map[registry.Field]bool
}

type schemaName struct {
	part registry.Field
	id   int32
	guid string
}

type knownSchema struct {
	in   registry.Access
	hint string
	ref  *schemaRef
	err  error
}

func newFieldReader(schemas registry.Access, topic string) *fieldReader {
	return &fieldReader{schemas, topic, map[schemaName]*knownSchema{}, map[registry.Field]bool{}}
}

// read applies the schema that a key or value names, itself or in its header, or says why it could not.
func (d *fieldReader) read(ctx context.Context, r kafkawire.Record, part registry.Field, limit int) field {
	data, named := bytesOf(r, part), lastHeader(r.Headers, part.Header())
	plain := func(schema *schemaRef, problem string) field {
		f := plainField(data, part == registry.Key, limit)
		f.Schema, f.Problem = schema, problem
		return f
	}
	frame, isFramed := registry.Unframe(named, data)
	if !isFramed {
		return plain(nil, d.whyUnframed(ctx, part, named, data))
	}
	schema := d.lookUp(ctx, part, frame)
	mayBeInteger := named == nil && len(data) == 8
	if mayBeInteger && !d.isMeant(ctx, part, schema) {
		f := plain(nil, "")
		if frame.ID > 0 {
			f.Doubt = doubtAbout(frame, schema)
		}
		return f
	}
	if schema.err != nil {
		return plain(nil, whyNoSchema(frame, schema.err))
	}
	decoded, err := schema.in.Decode(ctx, frame, schema.hint)
	if err != nil {
		return plain(schema.ref, sentence(err.Error()))
	}
	f := field{Kind: decodedField, Bytes: len(data), Schema: schema.ref}
	f.Text, f.Cut = cut(decoded.JSON, limit)
	return f
}

// isMeant tells a frame from a 64-bit integer, which looks like one unless it is huge.
// A key's schema must be registered for this topic's keys. A value's may also be named after its record.
func (d *fieldReader) isMeant(ctx context.Context, part registry.Field, schema *knownSchema) bool {
	if schema.err != nil {
		return part == registry.Value && (registry.CodeOf(schema.err) == registry.CodeForbidden || d.expectsSchema(ctx, part))
	}
	subject := schema.ref.Subject
	name := subject[strings.LastIndex(subject, ":")+1:] // It is without its context.
	switch {
	case strings.HasSuffix(name, "-key"), strings.HasSuffix(name, "-value"):
		return name == part.Subject(d.topic)
	case part == registry.Key:
		return strings.HasPrefix(name, d.topic+"-")
	}
	return true
}

func (d *fieldReader) lookUp(ctx context.Context, part registry.Field, frame registry.Frame) *knownSchema {
	name := schemaName{part, frame.ID, frame.GUID}
	if known := d.known[name]; known != nil {
		return known
	}
	if frame.GUID == "" && frame.ID <= 0 {
		return &knownSchema{err: errNoSuchID}
	}
	s := &knownSchema{}
	s.in, s.hint = d.schemas.ForFrame(ctx, frame, part.Subject(d.topic))
	var v registry.Version
	if frame.GUID != "" {
		v, s.err = s.in.ByGUID(ctx, frame.GUID)
	} else {
		v, s.err = s.in.ByID(ctx, frame.ID, s.hint)
	}
	s.ref = &schemaRef{v.ID, v.Type, s.in.Full(v.Subject), v.Number}
	if len(d.known) == knownSchemas {
		clear(d.known)
	}
	d.known[name] = s
	return s
}

// knownSchemas bounds what is remembered of bytes that only look like frames, and each name another id.
const knownSchemas = 1000

var errNoSuchID = registry.Errorf(registry.CodeSchemaNotFound, "Schema not found")

func (d *fieldReader) expectsSchema(ctx context.Context, part registry.Field) bool {
	has, isKnown := d.hasSubject[part]
	if !isKnown {
		in, subject := d.schemas.Holding(part.Subject(d.topic))
		_, err := in.Version(ctx, subject, registry.Latest, registry.Live)
		has = err == nil
		d.hasSubject[part] = has
	}
	return has
}

func bytesOf(r kafkawire.Record, part registry.Field) []byte {
	if part == registry.Key {
		return r.Key
	}
	return r.Value
}

func lastHeader(headers []kafkawire.RecordHeader, key string) []byte {
	for _, h := range slices.Backward(headers) {
		if h.Key == key {
			return h.Value
		}
	}
	return nil
}
