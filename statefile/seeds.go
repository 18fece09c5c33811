package statefile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/recordline"
)

// seed is the records that a topic starts with.
type seed struct {
	line       int
	path       string
	key, value encoding
	records    []seedRecord
	encoded    atomic.Pointer[encodedSeed]
}

// encoding names the schema of a seed's keys or values. Its subject is "" if they have none.
type encoding struct{ subject, message string }

type seedRecord struct {
	line       int
	key, value recordline.Field
	headers    []kgo.RecordHeader
	timestamp  time.Time
	// partition is -1 where the line gives none.
	partition int32
}

// readSeed takes a file's name, or a table that also says how to read it.
func readSeed(topic *table, prefix string) *seed {
	if topic.value("seed") == nil {
		return nil
	}
	values, isTable := topic.values["seed"].(map[string]any)
	if !isTable {
		values = map[string]any{"file": topic.values["seed"]}
	}
	t := topic.child("seed", topic.at.key("seed"), values)
	defer t.refuseUnknownKeys()
	s := &seed{line: t.line(), key: readEncoding(t, "key", prefix), value: readEncoding(t, "value", prefix)}
	isJSON, separator := t.flag("json"), t.text("key_separator")
	if isJSON && separator != "" {
		t.fail("key_separator", "key_separator does not go with json")
	}
	if !t.has("file") {
		t.fail("file", "the seed has no file")
	}
	var data []byte
	s.path, data = t.fileText("file")
	lines, number := recordline.NewScanner(bytes.NewReader(data)), 0
	for lines.Scan() {
		number++
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		r, err := parseSeedLine(bytes.Clone(lines.Bytes()), isJSON, separator)
		if err != nil {
			t.fail("file", "%s, line %d: %w", s.path, number, err)
			return s
		}
		r.line = number
		s.records = append(s.records, r)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		t.fail("file", "%s, line %d: it is longer than %d MiB", s.path, number+1, recordline.MaxBytes>>20)
	}
	return s
}

func readEncoding(t *table, field, prefix string) encoding {
	e := encoding{t.text(field + "_schema"), t.text(field + "_message")}
	if e.subject != "" {
		e.subject = t.fullSubject(prefix, e.subject)
	} else if e.message != "" {
		t.fail(field+"_message", "%s_message needs %s_schema", field, field)
	}
	return e
}

func parseSeedLine(text []byte, isJSON bool, separator string) (r seedRecord, err error) {
	r.partition = -1
	if !isJSON {
		if separator != "" {
			key, value, found := bytes.Cut(text, []byte(separator))
			if !found {
				return r, fmt.Errorf("it has no %q between key and value", separator)
			}
			r.key, text = recordline.FieldOf(key), value
		}
		r.value = recordline.FieldOf(text)
		return r, nil
	}
	line, err := recordline.Parse(text)
	if err != nil {
		return r, err
	}
	r.key, r.value = line.KeyField(), line.Field
	if line.Partition != nil {
		r.partition = int32(min(*line.Partition, math.MaxInt32))
	}
	for _, h := range line.Headers {
		r.headers = append(r.headers, kgo.RecordHeader{Key: h.Key, Value: h.Bytes()})
	}
	r.timestamp, err = line.Time()
	return r, err
}
