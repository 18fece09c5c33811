package registry

import "context"

// Encode turns JSON into a key or value under one version of a subject, or the Latest.
// message names a Protobuf message, or is empty for the first one. The caller must be
// allowed to read the subject.
func (a Access) Encode(ctx context.Context, subject string, number int32, message string, text []byte) ([]byte, error) {
	s, err := viewSubject(ctx, a, subject, func(c *catalog, subject string) (*stored, error) {
		v, err := c.search(subject, number, Live)
		return c.schemas[schemaID{v.Context, v.ID}], err
	})
	if err != nil {
		return nil, err
	}
	if len(text) > MaxRecordBytes {
		return nil, Errorf(CodeTooLarge, "The record has %d bytes, and at most %d are encoded", len(text), MaxRecordBytes)
	}
	return parsing(ctx, a.Registry, func() ([]byte, error) {
		parsed, err := a.decoder(s)
		if err != nil {
			return nil, err
		}
		encode, err := parsed.Encoder(message)
		if err != nil {
			return nil, Errorf(CodeBadRequest, "The record cannot be encoded: %v", err)
		}
		payload, err := encode(text)
		if err != nil {
			return nil, Errorf(CodeBadRequest, "The record does not fit %s schema %v: %v", s.Type, s.id, err)
		}
		return Framed(s.id.number, payload), nil
	})
}
