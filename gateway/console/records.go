package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/nativewire"
	"github.com/sluice/sluice/registry"
)

const (
	pageRecords = 50
	pageBytes   = 1 << 20
	// shownBytes is how much of one key, value or header is shown.
	shownBytes   = 16 << 10
	shownHeaders = 50
)

type page struct {
	Records []record `json:"records"`
	// Next is where the following page starts.
	Next uint64 `json:"next"`
}

type record struct {
	Offset    uint64   `json:"offset"`
	Timestamp int64    `json:"timestamp"`
	Key       field    `json:"key"`
	Value     field    `json:"value"`
	Headers   []header `json:"headers"`
}

type header struct {
	Key   string `json:"key"`
	Value field  `json:"value"`
}

// field is bytes as a person can best read them.
type field struct {
	// Kind is null, text, JSON, hex, or the schema that was applied.
	Kind  string `json:"kind"`
	Text  string `json:"text"`
	Bytes int    `json:"bytes"`
	Cut   bool   `json:"cut"`
}

// records reads one page of committed records, from an offset or a time in milliseconds.
func records(r *http.Request, v Viewer) (any, error) {
	query := r.URL.Query()
	partition, partitionErr := strconv.ParseUint(query.Get("partition"), 10, 31)
	from, fromErr := strconv.ParseUint(cmp.Or(query.Get("time"), query.Get("offset")), 10, 63)
	if partitionErr != nil || fromErr != nil {
		return nil, &failure{http.StatusBadRequest, "give a partition, and an offset or a time, as whole numbers from 0"}
	}
	at := nativewire.Position{Topic: query.Get("topic"), Partition: uint32(partition), Offset: from}
	if query.Get("time") != "" {
		err := v.WithAdmin(r.Context(), func(admin *kadm.Client) error {
			listed, err := admin.ListOffsetsAfterMilli(r.Context(), int64(from), at.Topic)
			found, ok := listed.Lookup(at.Topic, int32(partition))
			at.Offset = uint64(found.Offset)
			if !ok {
				found.Err = kerr.UnknownTopicOrPartition
			}
			return cmp.Or(err, found.Err)
		})
		if err != nil {
			return nil, err
		}
	}

	switch resp := v.Read(r.Context(), &nativewire.Read{ReadCommitted: true, MaxBytes: pageBytes, Positions: []nativewire.Position{at}}).(type) {
	case *nativewire.RecordsRead:
		return recordsOf(r.Context(), v, at.Topic, &resp.Partitions[0])
	case *nativewire.Error:
		return nil, nativeFailure(resp.Message)
	default:
		return nil, fmt.Errorf("a read was answered with %T", resp)
	}
}

func nativeFailure(message string) error {
	if strings.HasPrefix(message, string(nativewire.CodeAuthorizationFailed)) {
		return &failure{http.StatusForbidden, message}
	}
	return &failure{http.StatusBadRequest, message}
}

func recordsOf(ctx context.Context, v Viewer, topic string, read *nativewire.PartitionRecords) (*page, error) {
	if read.Error.Valid {
		return nil, nativeFailure(read.Error.Value)
	}
	p := &page{Records: []record{}, Next: read.Next.Offset}
	for i, r := range read.Records {
		if i == pageRecords {
			p.Next = r.Offset
			break
		}
		decode := func(part registry.Field, data []byte) field {
			return showDecoded(ctx, v, part.Subject(topic), lastHeader(r.Headers, part.Header()), data)
		}
		shown := record{r.Offset, r.Timestamp, decode(registry.Key, r.Key), decode(registry.Value, r.Value), []header{}}
		for _, h := range r.Headers[:min(len(r.Headers), shownHeaders)] {
			shown.Headers = append(shown.Headers, header{show([]byte(h.Key)).Text, show(h.Value)})
		}
		if more := len(r.Headers) - shownHeaders; more > 0 {
			shown.Headers = append(shown.Headers, header{fmt.Sprintf("and %d more", more), field{Kind: "text"}})
		}
		p.Records = append(p.Records, shown)
	}
	return p, nil
}

func lastHeader(headers []nativewire.Header, key string) []byte {
	for _, h := range slices.Backward(headers) {
		if h.Key == key {
			return h.Value
		}
	}
	return nil
}

// showDecoded applies the schema that a key or value names, itself or in its header, if it can.
func showDecoded(ctx context.Context, v Viewer, subject string, header, data []byte) field {
	frame, ok := registry.Unframe(header, data)
	if !ok {
		return show(data)
	}
	decoded, err := v.Decode(ctx, frame, subject)
	if err != nil {
		return show(data)
	}
	return field{Kind: fmt.Sprint("schema ", decoded.ID), Bytes: len(data)}.with(indent(decoded.JSON))
}

func show(data []byte) field {
	f := field{Kind: "text", Bytes: len(data)}
	unprintable := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	trimmed := bytes.TrimSpace(data)
	switch {
	case data == nil:
		f.Kind = "null"
	case !utf8.Valid(data) || bytes.ContainsFunc(data, unprintable):
		f.Kind, data = "hex", hex.AppendEncode(nil, data[:min(len(data), shownBytes)])
	case len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[') && json.Valid(trimmed):
		f.Kind, data = "JSON", indent(trimmed)
	}
	return f.with(data)
}

func (f field) with(text []byte) field {
	f.Text, f.Cut = strings.ToValidUTF8(string(text[:min(len(text), shownBytes)]), ""), len(text) > shownBytes
	return f
}

// indent keeps numbers as they are written, which a browser's parser would not.
// It leaves alone what could grow a lot: each bracket may cost an indented line.
func indent(document []byte) []byte {
	var out bytes.Buffer
	brackets := bytes.Count(document, []byte("[")) + bytes.Count(document, []byte("{"))
	if len(document) > shownBytes || brackets > 200 || json.Indent(&out, document, "", "  ") != nil {
		return document
	}
	return out.Bytes()
}
