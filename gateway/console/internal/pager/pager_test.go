package pager

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// model is a partition, with the offsets at which a reader should find records.
type model struct {
	batches []kafkawire.Batch
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
	visible []int64
	end     int64
}

func (m *model) place(b kafkawire.Batch) {
	b.Place(m.end, 0)
	m.batches, m.end = append(m.batches, b), b.NextOffset()
}

// write adds a batch whose timestamps are in no order.
func (m *model) write(random *rand.Rand, producer kafkawire.Producer, n int, isVisible bool) {
	records := make([]kafkawire.Record, n)
	for i := range records {
		records[i].Timestamp = random.Int64N(50)
		if isVisible {
			m.visible = append(m.visible, m.end+int64(i))
		}
	}
	m.place(kafkawire.BuildBatch(nil, producer, records...))
}

func randomModel(random *rand.Rand) *model {
	m := &model{}
	for id := range random.Int64N(40) {
		switch kind, n := random.IntN(8), 1+random.IntN(1<<random.IntN(10)); kind {
		case 0:
			m.end += 1 << random.IntN(50)
		case 1, 2:
			commits := kind == 1
			if !commits {
				m.aborted = append(m.aborted, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: id, FirstOffset: m.end})
			}
			batches := 1
			if !commits && id == 7 {
				batches, n = 3*fillFetches, 1
			}
			for range batches {
				m.write(random, kafkawire.Producer{ID: id, Transactional: true}, n, commits)
			}
			m.place(kafkawire.BuildMarker(id, 0, commits, 0, 0))
		default:
			m.write(random, kafkawire.NoProducer, n, true)
		}
	}
	return m
}

// topicOf answers each fetch with one batch.
func topicOf(models ...*model) *Topic {
	t := &Topic{MaxBatchBytes: 1 << 20}
	for i, m := range models {
		t.Partitions = append(t.Partitions, &Partition{Index: int32(i), End: m.end})
	}
	t.Fetch = func(_ context.Context, partition int32, offset int64, _ int32) (*kmsg.FetchResponseTopicPartition, error) {
		m := models[partition]
		fetched := &kmsg.FetchResponseTopicPartition{AbortedTransactions: m.aborted}
		if i := sort.Search(len(m.batches), func(i int) bool { return m.batches[i].NextOffset() > offset }); i < len(m.batches) {
			fetched.RecordBatches = m.batches[i]
		}
		return fetched, nil
	}
	return t
}

func TestPagingShowsEveryRecordOnceInEitherDirection(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		models := []*model{randomModel(random), randomModel(random), randomModel(random)}
		topic, most := topicOf(models...), 20+random.IntN(200)
		viaURL := func(c Cursor) Cursor {
			parsed, err := topic.Parse(topic.Format(c))
			if err != nil {
				t.Fatal(err)
			}
			return parsed
		}
		var forward, backward []Ref
		for page := (Page{HasNewer: true}); page.HasNewer; forward = append(forward, page.Refs...) {
			page = topic.After(t.Context(), viaURL(page.Newer), most)
		}
		for page := (Page{Older: topic.Ends(), HasOlder: true}); page.HasOlder; backward = append(page.Refs, backward...) {
			page = topic.Before(t.Context(), viaURL(page.Older), nil, most)
		}
		var swept []Ref
		for _, p := range topic.Partitions {
			for edge := p.End; edge > 0 && p.Err == nil; {
				edge, _ = topic.ReadBack(t.Context(), p, 0, edge, 1<<random.IntN(20), func(r kafkawire.Record) bool {
					if random.IntN(most) == 0 {
						return false
					}
					swept = append(swept, refOf(p, r))
					return true
				})
			}
		}
		slices.Reverse(swept)
		for direction, refs := range map[string][]Ref{"forward": forward, "backward": backward, "read back": swept} {
			got := make([][]int64, len(models))
			topic.Load(t.Context(), refs, func(i int, r kafkawire.Record) {
				got[refs[i].Partition.Index] = append(got[refs[i].Partition.Index], r.Offset)
			})
			for i, m := range models {
				if !slices.Equal(got[i], m.visible) {
					t.Fatalf("seed %d, %s: partition %d gave %d records of %d", seed, direction, i, len(got[i]), len(m.visible))
				}
			}
		}
	}
}

func TestCrossingAGapReadsLittleOfWhatIsBeforeIt(t *testing.T) {
	m, random := &model{}, rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		m.write(random, kafkawire.NoProducer, 5, true)
	}
	m.end = 1 << 52
	topic := topicOf(m)
	page := topic.Before(t.Context(), topic.Ends(), nil, 50)
	if len(page.Refs) != 50 || page.Refs[49].Offset != 99_999 || topic.fetches > 300 {
		t.Errorf("found %d records with %d fetches", len(page.Refs), topic.fetches)
	}
}

func TestReadingBackPaysForEachBatchOnce(t *testing.T) {
	m, random, stored := &model{}, rand.New(rand.NewPCG(1, 0)), 0
	for range 20 {
		m.write(random, kafkawire.NoProducer, 1000, true)
		stored += len(m.batches[len(m.batches)-1])
	}
	m.end = 1 << 52
	paid, seen := 0, 0
	for edge := m.end; edge > 0; {
		// Each call has a new Topic, as each step of a search does.
		topic := topicOf(m)
		var bytes int
		edge, bytes = topic.ReadBack(t.Context(), topic.Partitions[0], 0, edge, 1<<20, func(kafkawire.Record) bool {
			seen++
			return true
		})
		paid += bytes
	}
	if paid != stored || seen != len(m.visible) {
		t.Errorf("paid for %d bytes of %d, and saw %d records", paid, stored, seen)
	}
}

func TestReadingBackHoldsPartOfAHugeBatch(t *testing.T) {
	m := &model{}
	m.write(rand.New(rand.NewPCG(1, 0)), kafkawire.NoProducer, backItems+7, true)
	topic := topicOf(m)
	edge, _ := topic.ReadBack(t.Context(), topic.Partitions[0], 0, m.end, 1<<20, func(kafkawire.Record) bool { return true })
	if edge != 7 {
		t.Errorf("went back to offset %d", edge)
	}
}

func TestACursorHoldsOnlyForItsTopic(t *testing.T) {
	old, recreated := &Topic{ID: [16]byte{1}}, &Topic{ID: [16]byte{2}}
	want := Cursor{3: 1<<63 - 1, 9000: 7}
	text := old.Format(want)
	if got, err := old.Parse(text); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := recreated.Parse(text); !errors.Is(err, ErrOtherTopic) {
		t.Errorf("in another topic, got %v", err)
	}
	if _, err := old.Parse(text[:len(text)-4]); !errors.Is(err, ErrMalformed) {
		t.Errorf("cut short, got %v", err)
	}
}
