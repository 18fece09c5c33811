package statefile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A seed that was cut short has left the first of its records in each partition, and is
// completed from there. A transaction would not do: its marker takes an offset, and
// consumers see aborted records unless they ask not to.

// fetchWait keeps a fetch at the end of a partition from holding up the others.
const fetchWait = 100 * time.Millisecond

// loadEnds finds how far the partitions have been written, for the topics that exist.
func (p *Plan) loadEnds(ctx context.Context, seedings []*seeding) error {
	existing := map[string]*seeding{}
	var names []string
	for _, s := range seedings {
		if name := s.want.name; p.have.topics[name] != nil {
			existing[name], names = s, append(names, name)
			s.ends = map[int32]int64{}
		}
	}
	if len(names) == 0 {
		return nil
	}
	ends, err := kadm.NewClient(p.have.Kafka).ListEndOffsets(ctx, names...)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return fmt.Errorf("see whether the topics with seeds are empty: %w", err)
	}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			existing[end.Topic].ends[end.Partition] = end.Offset
		}
	})
	return nil
}

// written counts the records that the topic has ever had.
func (s *seeding) written() (count int) {
	for _, end := range s.ends {
		count += int(end)
	}
	return count
}

// missing returns the records that a topic lacks if it holds a beginning of its seed,
// and none if it holds anything else.
func (s *seeding) missing(ctx context.Context, kafka *kgo.Client) ([]*kgo.Record, error) {
	switch written := s.written(); {
	case written == 0:
		return s.records, nil
	case written >= len(s.records):
		return nil, nil
	}
	partitionOf := seedPartitioner(s.want.name)
	expected := map[int32][]*kgo.Record{}
	var rest []*kgo.Record
	for _, r := range s.records {
		partition := int32(partitionOf(r, int(max(s.have.partitions, s.want.partitions))))
		if int64(len(expected[partition])) < s.ends[partition] {
			expected[partition] = append(expected[partition], r)
		} else {
			rest = append(rest, r)
		}
	}
	if len(s.records)-len(rest) != s.written() {
		return nil, nil
	}
	if same, err := startsWith(ctx, kafka, s.want.name, expected); !same {
		return nil, err
	}
	return rest, nil
}

// startsWith reports whether each partition has those records from offset 0. It is false
// where the caller may not read them.
func startsWith(ctx context.Context, kafka *kgo.Client, topic string, expected map[int32][]*kgo.Record) (bool, error) {
	from := map[int32]kgo.Offset{}
	for partition := range expected {
		from[partition] = kgo.NewOffset().At(0)
	}
	consumer, err := kgo.NewClient(append(slices.Clone(kafka.Opts()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(fetchWait))...)
	if err != nil {
		return false, err
	}
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(ctx, seedTimeout)
	defer cancel()
	next := map[int32]int64{}
	for unfinished := len(expected); unfinished > 0; {
		fetches := consumer.PollFetches(ctx)
		switch err := fetches.Err(); {
		case isDenied(err), errors.Is(err, kerr.OffsetOutOfRange):
			return false, nil
		case err != nil:
			return false, fmt.Errorf("see whether the topic holds a part of its seed: %w", err)
		}
		for got := range fetches.RecordsAll() {
			want, at := expected[got.Partition], next[got.Partition]
			if got.Offset != at || at == int64(len(want)) || !isSameRecord(got, want[at]) {
				return false, nil
			}
			next[got.Partition]++
			if at+1 == int64(len(want)) {
				unfinished--
			}
		}
	}
	return true, nil
}

func isSameRecord(a, b *kgo.Record) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
}
