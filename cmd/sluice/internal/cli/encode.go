package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/internal/recordline"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/remote"
)

// fieldEncoder makes the keys or the values for produce.
type fieldEncoder struct {
	field           registry.Field
	schema, message string
	// encoder is nil if the field has no schema.
	encoder *remote.Encoder
}

func (e *fieldEncoder) addFlags(cmd *cobra.Command, field registry.Field) {
	e.field = field
	cmd.Flags().StringVar(&e.schema, string(field)+"-schema", "", fmt.Sprintf("encode each %s with this `schema`: SUBJECT, SUBJECT@VERSION or an id", field))
	cmd.Flags().StringVar(&e.message, string(field)+"-message", "", fmt.Sprintf("the Protobuf `message` of each %s (default: the schema's first)", field))
}

func (e *fieldEncoder) isNamed() bool { return e.schema != "" || e.message != "" }

// choice is the topic's own subject, unless the flag names another. An id is sought there first.
func (e *fieldEncoder) choice(topic string) remote.Choice {
	choice := remote.Choice{Subject: e.field.Subject(topic), Message: e.message}
	if id, err := strconv.ParseUint(e.schema, 10, 31); err == nil && id > 0 {
		choice.ID = int32(id)
		return choice
	}
	subject := e.schema
	if at := strings.LastIndexByte(subject, '@'); at >= 0 {
		version, err := strconv.ParseUint(subject[at+1:], 10, 31)
		if err == nil && version > 0 || subject[at+1:] == "latest" {
			subject, choice.Version = subject[:at], int32(version)
		}
	}
	if subject != "" {
		choice.Subject = subject
	}
	return choice
}

func (e *fieldEncoder) load(ctx context.Context, schemas *sr.Client, topic string) (err error) {
	e.encoder, err = remote.NewEncoder(ctx, schemas, e.choice(topic))
	if err != nil {
		return fmt.Errorf("the schema for the %ss: %w", e.field, err)
	}
	return nil
}

// fromText takes a part of a line, which is JSON if the field has a schema. A key that
// is a string may lack its quotes.
func (e *fieldEncoder) fromText(text []byte) ([]byte, error) {
	if e.encoder == nil {
		return text, nil
	}
	framed, err := e.encode(text)
	if err != nil && e.field == registry.Key && strings.IndexAny(string(text), `{["`) != 0 {
		return e.encodeEither(recordline.FieldOf(append([]byte{}, text...)).Value, text)
	}
	if line := bytes.TrimSpace(text); err != nil && len(line) > 0 && strings.ContainsRune("{[,", rune(line[len(line)-1])) {
		return nil, fmt.Errorf("%w; put each record on a line of its own, as jq -c does", err)
	}
	return framed, err
}

// fromField leaves null and bytes as they are. A string may hold the JSON, as it does
// when a topic of plain JSON is copied.
func (e *fieldEncoder) fromField(f recordline.Field) ([]byte, error) {
	if e.encoder == nil || !f.IsJSON() {
		return f.Bytes(), nil
	}
	if f.Value[0] == '"' && json.Valid(f.Bytes()) {
		return e.encodeEither(f.Value, f.Bytes())
	}
	return e.encode(f.Value)
}

// encodeEither returns the second reading's error if neither fits.
func (e *fieldEncoder) encodeEither(first, second []byte) ([]byte, error) {
	if framed, err := e.encoder.Encode(first); err == nil {
		return framed, nil
	}
	return e.encode(second)
}

func (e *fieldEncoder) encode(text []byte) ([]byte, error) {
	framed, err := e.encoder.Encode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", e.field, printable(err.Error()))
	}
	return framed, nil
}

// replaces reports whether a header names the schema that the field had before it was
// encoded afresh. Readers would believe it over the id in the field itself.
func (e *fieldEncoder) replaces(header string, f recordline.Field) bool {
	return e.encoder != nil && f.IsJSON() && header == e.field.Header()
}
