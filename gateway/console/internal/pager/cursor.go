package pager

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// Cursor is a place between records: for each partition, the offset that follows it.
// A partition that is left out is at its start.
type Cursor map[int32]int64

// In returns the cursor's offset in a partition, within what that holds now.
func (c Cursor) In(p *Partition) int64 {
	if p.Err != nil {
		return c[p.Index]
	}
	return min(max(c[p.Index], p.Start), p.End)
}

// Ends returns the place after the last records.
func (t *Topic) Ends() Cursor {
	ends := Cursor{}
	for _, p := range t.Partitions {
		ends[p.Index] = p.End
	}
	return ends
}

// Why a text is no cursor of a topic.
var (
	ErrMalformed  = errors.New("not a cursor")
	ErrOtherTopic = errors.New("the cursor is that of another topic")
)

// idBytes is how much of its topic's id a cursor has, to tell it from an earlier topic of that name.
const idBytes = 6

// Format keeps a cursor short, since it goes into URLs. After the id comes a pair of varints
// for each partition that is not at offset 0: its index and offset, less those of the one before.
func (t *Topic) Format(c Cursor) string {
	data := slices.Clone(t.ID[:idBytes])
	var index, offset int64
	for _, p := range slices.Sorted(maps.Keys(c)) {
		if c[p] > 0 {
			data = binary.AppendVarint(data, int64(p)-index)
			data = binary.AppendVarint(data, c[p]-offset)
			index, offset = int64(p), c[p]
		}
	}
	return base64.RawURLEncoding.EncodeToString(data)
}

// Parse undoes Format.
func (t *Topic) Parse(text string) (Cursor, error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) < idBytes {
		return nil, ErrMalformed
	}
	c, pairs := Cursor{}, bytes.NewReader(data[idBytes:])
	var index, offset int64
	for pairs.Len() > 0 {
		indexStep, indexErr := binary.ReadVarint(pairs)
		offsetStep, offsetErr := binary.ReadVarint(pairs)
		index, offset = index+indexStep, offset+offsetStep
		if indexErr != nil || offsetErr != nil || offset < 0 {
			return nil, ErrMalformed
		}
		c[int32(index)] = offset
	}
	if !bytes.HasPrefix(data, t.ID[:idBytes]) {
		return nil, ErrOtherTopic
	}
	return c, nil
}
