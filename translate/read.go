package translate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// One response holds at most these, or else a single record. Items are records
// and their headers.
const (
	maxConsumeBytes = 4 << 20
	maxReadBytes    = 16 << 20
	maxReadItems    = 100_000
	// maxBatchBytes bounds a batch that is read, since a reader holds all of it decompressed.
	maxBatchBytes = 64 << 20
	// maxFetches bounds the fetched bytes that a Consume holds, most of which may
	// belong to records that it hides.
	maxFetches = 8
)

var (
	errMore     = errors.New("there are more records")
	errDeclined = errors.New("the reader has enough")
)

// budget is the room left in a response.
type budget struct {
	bytes, items int
	used, full   bool
}

// take makes room for r if it fits or is the first.
func (b *budget) take(r kafkawire.Record) bool {
	bytes, items := len(r.Key)+len(r.Value)+headerBytes(r), 1+len(r.Headers)
	b.full = b.full || b.used && (bytes > b.bytes || items > b.items)
	if b.full {
		return false
	}
	b.bytes, b.items, b.used = b.bytes-bytes, b.items-items, true
	return true
}

func headerBytes(r kafkawire.Record) (bytes int) {
	for _, h := range r.Headers {
		bytes += len(h.Key) + len(h.Value)
	}
	return bytes
}

// scan shows visit the committed records from offset on, or from the partition's
// start if that is later, until visit declines one or those that were there at
// the call have been shown. Once it has shown any, it stops at maxFetches with
// errMore. It returns the offset to go on from.
func (c *caller) scan(p nativewire.TopicPartition, offset int64, fetchBytes int32, visit func(kafkawire.Record) bool) (int64, error) {
	fetches, shown := 0, false
	next, err := engine.Scan{
		Fetch: func(offset int64) (*kmsg.FetchResponseTopicPartition, error) {
			if shown && fetches >= maxFetches {
				return nil, errMore
			}
			if !shown && fetches > 0 {
				c.releaseFetched()
			}
			fetches++
			return c.fetchCommitted(p, offset, fetchBytes)
		},
		Start: func() (int64, error) {
			if c.client.Injected() {
				return 0, partitionError(kerr.OffsetOutOfRange.Code, nil, p.Topic, clamp32(p.Partition))
			}
			return c.listOffset(p, earliest)
		},
		Read: func(fetched *kmsg.FetchResponseTopicPartition, offset int64) (int64, error) {
			declined := false
			next, err := c.visible(fetched, offset, func(r kafkawire.Record) bool {
				declined, shown = !visit(r), true
				return !declined
			})
			if err == nil && declined {
				err = errDeclined
			}
			return next, err
		},
	}.From(offset)
	if errors.Is(err, errDeclined) {
		return next, nil
	}
	return next, err
}

// fetchCommitted returns some batches of one partition, without waiting for any.
func (c *caller) fetchCommitted(p nativewire.TopicPartition, offset int64, fetchBytes int32) (answer *kmsg.FetchResponseTopicPartition, err error) {
	req := newFetch(true, 0, fetchBytes)
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{fetchFrom(p.Partition, offset, fetchBytes)}}}
	err = c.client.Retry(c.ctx, engine.NotReady, func() error {
		resp, err := c.fetch(req)
		if err != nil || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
			return cmp.Or(err, engine.ErrUnanswered)
		}
		answer = &resp.Topics[0].Partitions[0]
		return resp.failureOf(p.Topic, answer)
	})
	return answer, err
}

func (s *Session) consume(req *nativewire.Consume) (nativewire.Response, error) {
	if err := checkTopic(req.Topic); err != nil {
		return nil, err
	}
	resp := &nativewire.Messages{}
	wanted := int(min(req.MaxMessages, maxReadItems))
	room := budget{bytes: min(s.t.room(maxConsumeBytes), s.readLimit), items: wanted, full: wanted == 0}
	partition := nativewire.TopicPartition{Topic: req.Topic, Partition: req.Partition}
	_, err := s.scan(partition, clamp64(req.Offset), int32(min(64<<10+wanted<<10, 1<<20)), func(r kafkawire.Record) bool {
		if !room.take(kafkawire.Record{Key: r.Key, Value: r.Value}) {
			return false
		}
		// The headers are not sent, but they stay in memory with the value. Each takes at least two bytes.
		room.bytes -= headerBytes(r) + 2*len(r.Headers)
		resp.Messages = append(resp.Messages, nativewire.MessageData{Offset: uint64(r.Offset), Key: r.Key, Value: r.Value, Timestamp: r.Timestamp})
		return len(resp.Messages) < wanted
	})
	if len(resp.Messages) > 0 {
		return resp, nil // A lasting failure meets the next request.
	}
	return resp, s.whichIsMissing(err, req.Topic, invalidPartition(partition))
}

func (s *Session) read(req *nativewire.Read) (nativewire.Response, error) {
	if err := checkPositions(req.Positions); err != nil {
		return nil, err
	}
	resp := &nativewire.RecordsRead{Partitions: make([]nativewire.PartitionRecords, len(req.Positions))}
	for i, p := range req.Positions {
		resp.Partitions[i].Next = p
	}
	if err := s.identify(resp.Partitions); err != nil {
		return nil, err
	}

	type key struct {
		topic     nativewire.TopicID
		partition int32
	}
	maxBytes := int32(min(s.t.room(int(min(max(req.MaxBytes, 1), maxReadBytes))), s.readLimit))
	fetch := newFetch(req.ReadCommitted, clamp32(req.MaxWaitMs), maxBytes)
	fetch.Version = fetchByID
	asked, topics := map[key]*nativewire.PartitionRecords{}, map[nativewire.TopicID]int{}
	for i := range resp.Partitions {
		p := &resp.Partitions[i]
		if p.Error.Valid {
			fetch.MaxWaitMillis = 0
			continue
		}
		if _, ok := topics[p.Next.TopicID]; !ok {
			topics[p.Next.TopicID] = len(fetch.Topics)
			fetch.Topics = append(fetch.Topics, kmsg.FetchRequestTopic{TopicID: p.Next.TopicID})
		}
		topic := &fetch.Topics[topics[p.Next.TopicID]]
		topic.Partitions = append(topic.Partitions, fetchFrom(p.Next.Partition, clamp64(p.Next.Offset), maxBytes))
		asked[key{p.Next.TopicID, int32(p.Next.Partition)}] = p
	}
	if len(asked) == 0 {
		return resp, nil
	}
	fetched, err := s.fetch(fetch)
	if err != nil {
		return nil, err
	}
	room := budget{bytes: s.t.room(int(maxBytes)), items: maxReadItems}
	for _, t := range fetched.Topics {
		for i := range t.Partitions {
			p := asked[key{t.TopicID, t.Partitions[i].Partition}]
			if p == nil {
				continue
			}
			if err := fetched.failureOf(p.Next.Topic, &t.Partitions[i]); err != nil {
				p.Error = nativewire.Some(err.Error())
			} else {
				s.fill(p, &t.Partitions[i], &room)
			}
		}
	}
	return resp, nil
}

// identify gives the positions that name no topic id that of the present topic.
func (s *Session) identify(partitions []nativewire.PartitionRecords) error {
	var names []string
	for _, p := range partitions {
		if p.Next.TopicID == (nativewire.TopicID{}) {
			names = append(names, p.Next.Topic)
		}
	}
	topics, err := s.topicsByName(names)
	if err != nil {
		return err
	}
	for i := range partitions {
		if p := &partitions[i]; p.Next.TopicID == (nativewire.TopicID{}) {
			if p.Next.TopicID, err = topics.id(p.Next.Topic); err != nil {
				p.Error = nativewire.Some(err.Error())
			}
		}
	}
	return nil
}

func (s *Session) fill(p *nativewire.PartitionRecords, answer *kmsg.FetchResponseTopicPartition, room *budget) {
	p.Latest = uint64(answer.HighWatermark)
	if room.full {
		return
	}
	p.Records = make([]nativewire.Record, 0, min(countRecords(answer.RecordBatches), max(room.items, 0)))
	next, err := s.visible(answer, clamp64(p.Next.Offset), func(r kafkawire.Record) bool {
		if !room.take(r) {
			return false
		}
		p.Records = append(p.Records, nativeRecord(r))
		return true
	})
	p.Next.Offset = uint64(next)
	if err != nil && len(p.Records) == 0 {
		p.Error = nativewire.Some(s.refusal(fmt.Errorf("partition %d of topic '%s': %w", p.Next.Partition, p.Next.Topic, err)).Message)
	}
}

func nativeRecord(r kafkawire.Record) nativewire.Record {
	record := nativewire.Record{Offset: uint64(r.Offset), Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}
	record.Headers = slices.Grow(record.Headers, len(r.Headers))
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, nativewire.Header(h))
	}
	return record
}

// countRecords adds up what the batches' headers claim.
func countRecords(data []byte) (n int) {
	for {
		batch, rest, err := kafkawire.NextBatch(data)
		if batch == nil || err != nil {
			return n
		}
		n, data = n+max(int(batch.RecordCount()), 0), rest
	}
}
