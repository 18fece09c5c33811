package statefile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/internal/recordline"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/format"
)

// fieldEncoder is zero for keys or values that have no schema.
type fieldEncoder struct {
	schema *schema
	encode format.Encoder
}

// encoder takes the file's last version of a subject, or else the server's.
func (s *schemaPlan) encoder(e encoding) (f fieldEncoder, err error) {
	if e.subject == "" {
		return f, nil
	}
	f.schema = s.latest(e.subject)
	if declared := s.file.subjects[e.subject]; declared != nil && len(declared.versions) > 0 {
		if f.schema = s.placed[declared.versions[len(declared.versions)-1]]; f.schema == nil {
			return f, errReported
		}
	}
	if f.schema == nil {
		return f, fmt.Errorf("the seed needs the subject %q, which %w", e.subject, errNoReferent)
	}
	if err := s.parse(f.schema); err != nil {
		return f, err
	}
	s.seedSchemas = append(s.seedSchemas, f.schema)
	f.encode, err = f.schema.Encoder(e.message)
	return f, err
}

// bytes leaves null and base64 as they are. A string may hold the JSON, as a plain line does.
func (e fieldEncoder) bytes(f recordline.Field) ([]byte, error) {
	if e.schema == nil || !f.IsJSON() {
		return f.Bytes(), nil
	}
	readings := [][]byte{f.Value}
	if inner := f.Bytes(); f.Value[0] == '"' && (json.Valid(inner) || bytes.HasPrefix(inner, []byte("{"))) {
		readings = [][]byte{inner, f.Value}
	}
	var first error
	for _, text := range readings {
		payload, err := e.encode(text)
		if err == nil {
			return registry.Framed(0, payload), nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// withID completes what bytes has made, once the schema has its id.
func (e fieldEncoder) withID(f recordline.Field, framed []byte) []byte {
	if e.schema == nil || !f.IsJSON() {
		return framed
	}
	complete := bytes.Clone(framed)
	copy(complete, registry.Framed(e.schema.ID, nil))
	return complete
}

func (e fieldEncoder) digest() (digest [sha256.Size]byte) {
	if e.schema != nil {
		digest = e.schema.digest
	}
	return digest
}

// encodedSeed is what two schemas make of a seed. It is never modified.
type encodedSeed struct {
	keySchema, valueSchema [sha256.Size]byte
	records                []encodedRecord
}

type encodedRecord struct {
	key, value []byte
	err        error
}

// encode stops after the first record with an error. It remembers its last result, since each reset needs the same.
func (s *seed) encode(key, value fieldEncoder) []encodedRecord {
	last := s.encoded.Load()
	if last != nil && last.keySchema == key.digest() && last.valueSchema == value.digest() {
		return last.records
	}
	var records []encodedRecord
	for _, r := range s.records {
		keyBytes, keyErr := key.bytes(r.key)
		valueBytes, valueErr := value.bytes(r.value)
		err := cmp.Or(keyErr, valueErr)
		records = append(records, encodedRecord{keyBytes, valueBytes, err})
		if err != nil {
			break
		}
	}
	s.encoded.Store(&encodedSeed{key.digest(), value.digest(), records})
	return records
}
