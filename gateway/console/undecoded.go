package console

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/registry"
)

// These say why a key or value was not decoded.

func (d *fieldReader) whyUnframed(ctx context.Context, part registry.Field, named, data []byte) string {
	switch {
	case data == nil:
		return ""
	case named != nil:
		return fmt.Sprintf("Its header %s holds no schema's id.", part.Header())
	case d.expectsSchema(ctx, part):
		return fmt.Sprintf("It does not start with a schema's id, although the subject %q exists.", part.Subject(d.topic))
	}
	return ""
}

func whyNoSchema(frame registry.Frame, err error) string {
	id := frame.GUID
	if id == "" {
		id = fmt.Sprint(frame.ID)
	}
	switch registry.CodeOf(err) {
	case registry.CodeSchemaNotFound:
		return fmt.Sprintf("It names schema %s, which is not in the registry.", id)
	case registry.CodeForbidden:
		return fmt.Sprintf("It names schema %s, which you may not read.", id)
	}
	return fmt.Sprintf("It names schema %s, which could not be looked up. %s", id, sentence(err.Error()))
}

// doubtAbout is for 8 bytes that were taken for an integer, although they start as a frame does.
func doubtAbout(frame registry.Frame, schema *knownSchema) string {
	const either = "These 8 bytes are shown as an integer, but could also be a serializer's record. "
	if schema.err != nil {
		return either + whyNoSchema(frame, schema.err)
	}
	return either + fmt.Sprintf("It names schema %d, which is that of the subject %q.", frame.ID, schema.ref.Subject)
}
