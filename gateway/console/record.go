package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/console/internal/pager"
	"github.com/sluice/sluice/internal/recordline"
	"github.com/sluice/sluice/kafkawire"
)

// recordDetails is one record, whole.
type recordDetails struct {
	record
	// Transaction is "committed", "aborted", "open", "not yet known", or empty if the record is in none.
	Transaction string `json:"transaction"`
	Compression string `json:"compression"`
	// IsAppendTime says that the timestamp is the server's and not the producer's.
	IsAppendTime bool `json:"isAppendTime"`
	// IsHeld says that an open transaction, its own or an earlier one, keeps it from readers of committed records.
	IsHeld bool `json:"isHeld"`
	// Previous and Next are the offsets of its neighbours in the partition, if it has any.
	Previous *int64 `json:"previous"`
	Next     *int64 `json:"next"`
}

// stored is a record with what its batch says of it.
type stored struct {
	kafkawire.Record
	batch             kafkawire.Batch
	isAborted, isHeld bool
}

// find returns the record that the request names, even if it is not committed.
func (t *reading) find(ctx context.Context) (*stored, error) {
	offset, isGiven, err := t.number("offset")
	if err != nil || !isGiven || t.query.Get("partition") == "" {
		return nil, cmp.Or(err, fail(http.StatusBadRequest, "A record is named by a partition and an offset."))
	}
	p := t.Partitions[0]
	end := p.End
	if len(t.held) > 0 {
		end = t.held[0].end
	}
	switch {
	case p.Err != nil:
		return nil, p.Err
	case offset >= end:
		return nil, fail(http.StatusNotFound, "Partition %d has no offset %d yet. Its next record will get the offset %d.", p.Index, offset, end)
	case offset < p.Start:
		return nil, fail(http.StatusNotFound, "The record at offset %d has been deleted. Partition %d now starts at offset %d.", offset, p.Index, p.Start)
	}

	found := &stored{isHeld: offset >= p.End}
	if found.isHeld || !t.readOne(ctx, p, offset, found) {
		found.isAborted = !found.isHeld
		t.uncommitted = true
		defer func() { t.uncommitted = false }()
		if !t.readOne(ctx, p, offset, found) {
			return nil, cmp.Or(p.Err, whyNoRecord(offset, found.batch))
		}
	}
	return found, nil
}

// readOne reports whether there is a record at an offset. It sets the batch even if there is none.
func (t *reading) readOne(ctx context.Context, p *pager.Partition, offset int64, into *stored) (isThere bool) {
	one := t.Topic
	one.Fetch = func(ctx context.Context, partition int32, offset int64, maxBytes int32) (*kmsg.FetchResponseTopicPartition, error) {
		fetched, err := t.fetch(ctx, partition, offset, maxBytes)
		if err == nil {
			into.batch, _, err = kafkawire.NextBatch(fetched.RecordBatches)
		}
		return fetched, err
	}
	one.Read(ctx, p, offset, offset+1, 1, func(r kafkawire.Record) bool {
		into.Record, isThere = r.Clone(), true
		return true
	})
	return isThere
}

func whyNoRecord(offset int64, batch kafkawire.Batch) error {
	if batch != nil && batch.Control() && batch.BaseOffset() == offset {
		return fail(http.StatusNotFound, "Offset %d holds no record, but the marker that ends a transaction.", offset)
	}
	return fail(http.StatusNotFound, "There is no record at offset %d. Compaction has removed it, or the offset was skipped in a restore.", offset)
}

func showRecord(ctx context.Context, t *reading) (any, error) {
	found, err := t.find(ctx)
	if err != nil {
		return nil, err
	}
	partition := t.Partitions[0].Index
	details := recordDetails{
		record:      t.fields.show(ctx, partition, found.Record, onItsPage),
		Compression: found.batch.Codec().String(), IsAppendTime: found.batch.LogAppendTime(), IsHeld: found.isHeld,
	}
	switch {
	case !found.batch.Transactional():
	case found.isHeld && found.Offset == t.held[0].From:
		details.Transaction = "open"
	case found.isHeld: // Its own may have ended, but no fetch tells how while an earlier one is open.
		details.Transaction = "not yet known"
	case found.isAborted:
		details.Transaction = "aborted"
	default:
		details.Transaction = "committed"
	}
	for _, ref := range t.Before(ctx, pager.Cursor{partition: found.Offset}, nil, 1).Refs {
		details.Previous = &ref.Offset
	}
	for _, ref := range t.After(ctx, pager.Cursor{partition: found.Offset + 1}, 1).Refs {
		details.Next = &ref.Offset
	}
	return details, nil
}

// downloadRecord answers with the bytes of the key or the value, or else with the
// record as a line that "sluice produce --json" takes.
func downloadRecord(ctx context.Context, t *reading) (any, error) {
	found, err := t.find(ctx)
	if err != nil {
		return nil, err
	}
	partition := uint32(t.Partitions[0].Index)
	name := fmt.Sprintf("%s-%d-%d", t.name, partition, found.Offset)
	switch part := t.query.Get("part"); part {
	case "key":
		return attachment{name + "-key.bin", found.Key}, nil
	case "value":
		return attachment{name + "-value.bin", found.Value}, nil
	case "":
	default:
		return nil, fail(http.StatusBadRequest, "A record's parts are its key and its value, and not %.40q.", part)
	}
	key := recordline.FieldOf(found.Key)
	line := recordline.Line{
		Topic: t.name, Partition: &partition, Offset: uint64(found.Offset), Timestamp: strconv.AppendInt(nil, found.Timestamp, 10),
		Key: key.Value, KeyBase64: key.ValueBase64, Field: recordline.FieldOf(found.Value),
	}
	for _, h := range found.Headers {
		line.Headers = append(line.Headers, recordline.Header{Key: h.Key, Field: recordline.FieldOf(h.Value)})
	}
	text, err := json.Marshal(line)
	return attachment{name + ".json", append(text, '\n')}, err
}

// attachment is bytes that anybody may have written, so a browser must only ever save them.
type attachment struct {
	name string
	data []byte
}

func (a attachment) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	h := w.Header()
	h.Set("Content-Type", "application/octet-stream")
	h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	h.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	h.Set("Content-Length", strconv.Itoa(len(a.data)))
	_, _ = w.Write(a.data) // The browser has gone.
}
