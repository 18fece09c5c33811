package cli

import (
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

// fromText takes a part of a line, which is JSON if the field has a schema. A string
// may lack its quotes, as keys mostly do.
func (e *fieldEncoder) fromText(text []byte) ([]byte, error) {
	if e.encoder == nil {
		return text, nil
	}
	if len(text) > 0 && strings.ContainsRune(`{["`, rune(text[0])) {
		return e.encodeFirstOf(text)
	}
	return e.encodeFirstOf(text, recordline.FieldOf(append([]byte{}, text...)).Value)
}

// fromField leaves null and bytes as they are. A string may hold the JSON, as it does
// when a topic of plain JSON is copied.
func (e *fieldEncoder) fromField(f recordline.Field) ([]byte, error) {
	if e.encoder == nil || !f.IsJSON() {
		return f.Bytes(), nil
	}
	if f.Value[0] == '"' && json.Valid(f.Bytes()) {
		if framed, err := e.encoder.Encode(f.Value); err == nil {
			return framed, nil
		}
		return e.encodeFirstOf(f.Bytes())
	}
	return e.encodeFirstOf(f.Value)
}

// encodeFirstOf returns the first reading's error if none fits.
func (e *fieldEncoder) encodeFirstOf(readings ...[]byte) (_ []byte, first error) {
	for _, text := range readings {
		framed, err := e.encoder.Encode(text)
		if err == nil {
			return framed, nil
		}
		if first == nil {
			first = fmt.Errorf("%s: %s", e.field, printable(err.Error()))
		}
	}
	return nil, first
}

// replaces reports whether a header names the schema that the field had before it was
// encoded afresh. Readers would believe it over the id in the field itself.
func (e *fieldEncoder) replaces(header string, f recordline.Field) bool {
	return e.encoder != nil && f.IsJSON() && header == e.field.Header()
}
