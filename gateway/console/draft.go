package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/registry"
)

// draft is a record as a person has typed it.
type draft struct {
	Topic string `json:"topic"`
	// Partition is nil to go by the key.
	Partition *int32     `json:"partition"`
	Key       draftField `json:"key"`
	Value     draftField `json:"value"`
	Headers   []struct {
		Key   string     `json:"key"`
		Value draftField `json:"value"`
	} `json:"headers"`
}

type draftField struct {
	// Format is null, which is the default, or text, json, hex, base64 or schema.
	Format string `json:"format"`
	Text   string `json:"text"`
	// These choose the schema. The defaults are the topic's subject, its latest version, and the first message.
	Subject string `json:"subject"`
	Version int32  `json:"version"`
	Message string `json:"message"`
}

func (d draft) encode(ctx context.Context, v Viewer) (kafkawire.Record, error) {
	key, keyErr := d.Key.encode(ctx, v, "key", registry.Key.Subject(d.Topic))
	value, valueErr := d.Value.encode(ctx, v, "value", registry.Value.Subject(d.Topic))
	record := kafkawire.Record{Timestamp: time.Now().UnixMilli(), Key: key, Value: value}
	for _, h := range d.Headers {
		data, err := h.Value.encode(ctx, v, fmt.Sprintf("header %.100q", h.Key), "")
		if err != nil {
			return record, err
		}
		record.Headers = append(record.Headers, kafkawire.RecordHeader{Key: h.Key, Value: data})
	}
	return record, cmp.Or(keyErr, valueErr)
}

// encode returns nil only for null. what names the field in an error.
func (f draftField) encode(ctx context.Context, v Viewer, what, subject string) (data []byte, err error) {
	digits := func() []byte { return []byte(strings.Join(strings.Fields(f.Text), "")) }
	switch f.Format {
	case "", "null":
		return nil, nil
	case "text":
		return []byte(f.Text), nil
	case "json":
		data, err = []byte(f.Text), json.Unmarshal([]byte(f.Text), new(json.RawMessage))
	case "hex":
		data, err = hex.AppendDecode([]byte{}, bytes.TrimPrefix(digits(), []byte("0x")))
	case "base64":
		data, err = base64.StdEncoding.AppendDecode([]byte{}, digits())
	case "schema":
		return f.encodeBySchema(ctx, v, what, cmp.Or(f.Subject, subject))
	default:
		return nil, fail(http.StatusBadRequest, "The format of the %s must be null, text, json, hex, base64 or schema.", what)
	}
	if err != nil {
		return nil, fail(http.StatusBadRequest, "The %s is not valid %s: %s.", what, f.Format, strings.TrimPrefix(err.Error(), "encoding/hex: "))
	}
	return data, nil
}

func (f draftField) encodeBySchema(ctx context.Context, v Viewer, what, subject string) ([]byte, error) {
	data, err := v.Schemas().Encode(ctx, subject, cmp.Or(f.Version, -1), f.Message, []byte(f.Text))
	if err == nil {
		return data, nil
	}
	if statusOf(err) == http.StatusForbidden {
		v.ReportSchemaDenial(subject)
	}
	return nil, fail(statusOf(err), "The %s cannot be written by the schema of %.300q. %s", what, subject, sentence(err.Error()))
}
