package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/kafkawire"
)

// model is the store as slices and maps.
type model struct {
	topics map[string][]modelLog
	table  map[string]string
	made   int
}

type modelLog struct {
	start   int64
	batches []kafkawire.Batch // Trimmed ones too.
}

func (m model) clone() model {
	m.table, m.topics = maps.Clone(m.table), maps.Clone(m.topics)
	for name, logs := range m.topics {
		m.topics[name] = slices.Clone(logs)
	}
	return m
}

func (l modelLog) end() int64 {
	if len(l.batches) == 0 {
		return 0
	}
	return l.batches[len(l.batches)-1].NextOffset()
}

func (l modelLog) from(offset int64) []kafkawire.Batch {
	return slices.DeleteFunc(slices.Clone(l.batches), func(b kafkawire.Batch) bool { return b.NextOffset() <= offset })
}

func (l modelLog) transactions() (stable int64, aborted []Aborted) {
	open := map[int64]int64{}
	for _, b := range l.batches {
		first, isOpen := open[b.ProducerID()]
		if marker, ok := b.Marker(); ok {
			if isOpen && !marker.Commit {
				aborted = append(aborted, Aborted{ProducerID: b.ProducerID(), FirstOffset: first, markerOffset: b.BaseOffset()})
			}
			delete(open, b.ProducerID())
		} else if b.Transactional() && !isOpen {
			open[b.ProducerID()] = b.BaseOffset()
		}
	}
	return max(l.start, slices.Min(append(slices.Collect(maps.Values(open)), l.end()))), aborted
}

func (l modelLog) lastSequence(producer int64) int32 {
	for _, b := range slices.Backward(l.batches) {
		if b.ProducerID() == producer && !b.Control() {
			return b.LastSequence()
		}
	}
	return -1
}

const modelProducers = 3

func describeLog(w *strings.Builder, name string, bounds Bounds, batches []kafkawire.Batch, lastSequence func(int64) int32) {
	fmt.Fprintf(w, "%s %v", name, bounds)
	for id := range int64(modelProducers) {
		fmt.Fprintf(w, " seq=%d", lastSequence(id))
	}
	for _, b := range batches {
		fmt.Fprintf(w, " %d:%08x", b.BaseOffset(), checksum(b))
	}
	w.WriteByte('\n')
}

func (m model) String() string {
	var w strings.Builder
	for _, name := range slices.Sorted(maps.Keys(m.topics)) {
		for _, l := range m.topics[name] {
			stable, _ := l.transactions()
			visible := l.from(l.start)
			describeLog(&w, name, Bounds{l.start, stable, l.end()}, visible, l.lastSequence)
		}
	}
	return w.String() + fmt.Sprint(m.table)
}

func describe(s *Store) string {
	var w strings.Builder
	for _, t := range s.Topics() {
		for _, l := range t.Logs {
			bounds, _ := l.Bounds()
			batches, err := readAll(l)
			if err != nil {
				return err.Error()
			}
			describeLog(&w, t.Name, bounds, batches, func(id int64) int32 {
				for _, p := range l.Producers() {
					if p.ID == id {
						return p.LastSequence
					}
				}
				return -1
			})
		}
	}
	table := map[string]string{}
	for key, value := range s.Scan("") {
		table[key] = string(value)
	}
	return w.String() + fmt.Sprint(table)
}

// randomChange makes a change that the store must accept, and applies it to m.
// Everything submitted earlier must have been written if it touched topics.
func (m *model) randomChange(rng *rand.Rand, s *Store) *Change {
	c := &Change{}
	names := slices.Sorted(maps.Keys(m.topics))
	if len(names) == 0 || len(names) < 3 && rng.IntN(8) == 0 {
		m.made++
		name, partitions := fmt.Sprint("t", m.made), 1+rng.IntN(2)
		m.topics[name] = make([]modelLog, partitions)
		c.PutTopics = []TopicSpec{{ID: idOf(name), Name: name, Partitions: partitions}}
		return c
	}
	name := names[rng.IntN(len(names))]
	logs := s.Topic(idOf(name)).Logs
	switch n, i := rng.IntN(40), rng.IntN(len(logs)); {
	case n == 0:
		delete(m.topics, name)
		c.DeleteTopics = []TopicID{idOf(name)}
	case n < 4:
		l := &m.topics[name][i]
		bounds, _ := logs[i].Bounds()
		offset := rng.Int64N(bounds.End + 1)
		l.start, c.Trims = max(l.start, offset), []Trim{{logs[i], offset}}
	case n < 7:
		key := fmt.Sprint("k", rng.IntN(4))
		c.Records = []Record{{Key: key}}
		delete(m.table, key)
		if rng.IntN(3) > 0 {
			m.table[key] = strings.Repeat("x", rng.IntN(3))
			c.Records[0].Value = []byte(m.table[key])
		}
	default:
		c.Buffered = rng.IntN(3) == 0
		for ; i < len(logs); i++ {
			logs[i].SetPolicy(&Policy{SegmentBytes: 200 + rng.Int64N(6000), SegmentAge: time.Hour})
			l := &m.topics[name][i]
			b := l.randomBatch(rng)
			c.Appends = append(c.Appends, Append{Log: logs[i], Batch: slices.Clone(b)})
			b.Place(l.end(), 0)
			l.batches = append(slices.Clip(l.batches), b)
		}
	}
	return c
}

// randomBatch has producer 0 idempotent, and the others transactional.
func (l modelLog) randomBatch(rng *rand.Rand) kafkawire.Batch {
	p := kafkawire.NoProducer
	if id := rng.Int64N(modelProducers + 1); id < modelProducers {
		p = kafkawire.Producer{ID: id, BaseSequence: l.lastSequence(id) + 1, Transactional: id > 0}
	}
	if p.Transactional && rng.IntN(2) == 0 {
		return kafkawire.BuildMarker(p.ID, 0, rng.IntN(2) == 0, 0, testNowMs)
	}
	records := make([]kafkawire.Record, 1+rng.IntN(3))
	for i := range records {
		records[i] = kafkawire.Record{Timestamp: testNowMs - 500 + rng.Int64N(1000), Value: make([]byte, rng.IntN(20)*rng.IntN(50))}
		for j := range records[i].Value {
			records[i].Value[j] = byte(rng.Uint32())
		}
	}
	return kafkawire.BuildBatch(nil, p, records...)
}

// checkQueries compares random reads and searches of a log that is all durable.
func (l modelLog) checkQueries(t *testing.T, rng *rand.Rand, log *Log) {
	t.Helper()
	stable, aborted := l.transactions()
	q := Query{Offset: l.start + rng.Int64N(l.end()-l.start+1), MaxBytes: rng.IntN(3000), AtLeastOne: rng.IntN(2) == 0, Committed: rng.IntN(2) == 0}
	want := slices.DeleteFunc(l.from(q.Offset), func(b kafkawire.Batch) bool { return q.Committed && (b.BaseOffset() >= stable || q.Offset >= stable) })
	got, slice, err := readOnce(log, q)
	size := len(slices.Concat(got...))
	switch {
	case err != nil || len(got) > len(want) || !slices.EqualFunc(got, want[:len(got)], slices.Equal):
		t.Fatalf("%+v gave %d wrong batches of %d, error %v", q, len(got), len(want), err)
	case size > q.MaxBytes && (len(got) > 1 || !q.AtLeastOne):
		t.Fatalf("%+v gave %d bytes", q, size)
	case len(got) == 0 && len(want) > 0 && (q.AtLeastOne || len(want[0]) <= q.MaxBytes):
		t.Fatalf("%+v gave nothing", q)
	case slice.More != (len(got) < len(want)):
		t.Fatalf("%+v gave %d of %d batches, and More is %v", q, len(got), len(want), slice.More)
	}
	if q.Committed && len(got) > 0 {
		aborted = slices.DeleteFunc(aborted, func(a Aborted) bool {
			return a.markerOffset < q.Offset || a.FirstOffset >= got[len(got)-1].NextOffset()
		})
		slices.SortFunc(aborted, func(a, b Aborted) int { return int(a.FirstOffset - b.FirstOffset) })
		if !slices.EqualFunc(slice.Aborted, aborted, func(a, b Aborted) bool { return a.ProducerID == b.ProducerID && a.FirstOffset == b.FirstOffset }) {
			t.Fatalf("%+v listed %v as aborted, want %v", q, slice.Aborted, aborted)
		}
	}

	timestamp, first, latest := testNowMs-600+rng.Int64N(1200), NotFound, NotFound
	for _, b := range l.batches {
		for r, err := range b.Records(0) {
			if err != nil {
				t.Fatal(err)
			}
			if r.Offset >= l.start && first == NotFound && r.Timestamp >= timestamp {
				first = Stamped{r.Offset, r.Timestamp}
			}
			if r.Offset >= l.start && r.Timestamp > latest.Timestamp {
				latest = Stamped{r.Offset, r.Timestamp}
			}
		}
	}
	if got, err := log.FindTime(timestamp); got != first || err != nil {
		t.Fatalf("FindTime(%d) = %v, %v; want %v", timestamp, got, err, first)
	}
	if got, err := log.FindLatest(); got != latest || err != nil {
		t.Fatalf("FindLatest() = %v, %v; want %v", got, err, latest)
	}
}
