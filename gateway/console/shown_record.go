package console

import (
	"context"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/registry"
)

// record is one as the browser gets it.
type record struct {
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Timestamp int64    `json:"timestamp"`
	Key       field    `json:"key"`
	Value     field    `json:"value"`
	Headers   []header `json:"headers"`
	// MoreHeaders counts those that are left out.
	MoreHeaders int `json:"moreHeaders,omitempty"`
}

type header struct {
	Key   field `json:"key"`
	Value field `json:"value"`
}

// room is how much of a record is shown: bytes of a key or value, of each header and of all headers together.
type room struct{ field, header, headers int }

var (
	inList    = room{16 << 10, 120, 4 << 10}
	onItsPage = room{8 << 20, 4 << 20, 4 << 20}
)

// headerCost is what even an empty header takes of the room.
const headerCost = 100

// mostHeaders keeps a browser from laying out a table without end.
const mostHeaders = 1000

func (d *fieldReader) show(ctx context.Context, partition int32, r kafkawire.Record, space room) record {
	shown := record{
		Partition: partition, Offset: r.Offset, Timestamp: r.Timestamp, Headers: []header{},
		Key: d.read(ctx, r, registry.Key, space.field), Value: d.read(ctx, r, registry.Value, space.field),
	}
	for _, h := range r.Headers {
		if space.headers <= 0 || len(shown.Headers) == mostHeaders {
			break
		}
		key := field{Kind: textField, Bytes: len(h.Key)}
		key.Text, key.Cut = cut([]byte(h.Key), space.header)
		value := plainField(h.Value, false, space.header)
		shown.Headers = append(shown.Headers, header{key, value})
		space.headers -= len(key.Text) + len(value.Text) + headerCost
	}
	shown.MoreHeaders = len(r.Headers) - len(shown.Headers)
	return shown
}
