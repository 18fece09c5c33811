package store

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

func contentOf(t testing.TB, fs disk.FS, name string) []byte {
	t.Helper()
	f, err := fs.Open(name, false)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<40))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func replaceFile(fs disk.FS, name string, data []byte) {
	f, _ := fs.Open(name, true)
	_ = f.Truncate(0)
	_, _ = f.WriteAt(data, 0)
}

// openOrDamaged recovers a disk. If that succeeds, the store must be usable.
func openOrDamaged(t *testing.T, mem *disk.Mem) {
	// A damaged position may ask for a file of any size.
	mem.SetCapacity(mem.Used() + 1<<20)
	s, err := open(mem, tinyOptions())
	if err != nil {
		if _, ok := errors.AsType[*DamageError](err); !ok && !errors.Is(err, ErrNewerFormat) {
			t.Fatalf("refused without naming the damage: %v", err)
		}
		return
	}
	for _, topic := range s.Topics() {
		for _, l := range topic.Logs {
			_, _ = readAll(l)
			_, _ = l.FindLatest()
			_ = stepped{s, t}.try(appendChange(l, plainBatch(1)))
		}
	}
	_ = s.Close()
}

// FuzzJournal recovers a journal whose last commit has good checksums and any
// entries, with any bytes after it.
func FuzzJournal(f *testing.F) {
	whole, s := filledDisk(f)
	l, b := s.log("a"), plainBatch(3)
	b.Place(l.next, 0)
	for _, e := range []entry{
		{kind: entryPutTopic, topic: TopicSpec{ID: idOf("c"), Name: "c", Partitions: 2, Config: map[string]string{"k": "v"}}},
		{kind: entryDeleteTopic, topic: TopicSpec{ID: idOf("a")}},
		{kind: entryRecord, record: Record{"k", []byte("v")}},
		{kind: entryTrim, offset: 3},
		{kind: entryLate, timeMs: testNowMs},
		{kind: entryEpochs, epochs: Epochs{Current: gap.MinEpoch + 1, Gap: gap.MinEpoch}},
		{kind: entryBatch, batch: b},
		{kind: entryPlaced, position: l.active().size, batch: b[:61]},
		{kind: entryCompact, offset: 2, swap: &swap{replaced: 1, merged: l.active().summary}},
	} {
		var w encoder
		if e.kind == entryCompact {
			(&entry{kind: entryRoll}).encode(&w)
		}
		e.encode(&w)
		f.Add([]byte(w), be.AppendUint64(nil, 0))
	}
	f.Fuzz(func(t *testing.T, payload, after []byte) {
		entries, _ := decodeEntries(payload)
		if slices.ContainsFunc(entries, func(e entry) bool { return 20 < e.topic.Partitions && e.topic.Partitions <= maxPartitions }) {
			return // Sound, and only slow.
		}
		mem := whole.Kill()
		j := openStepped(t, mem, tinyOptions()).journal
		if err := j.reserve(len(payload)+len(after), false); err != nil {
			t.Fatal(err)
		}
		j.frame = append(j.frame, payload...)
		j.emit()
		_, _ = j.file(j.next).WriteAt(append(be.AppendUint64(nil, j.stamp(j.next)), after...), j.next.position())
		openOrDamaged(t, mem)
	})
}

// FuzzCheckpoint recovers from a checkpoint whose body has a good checksum and any parts.
func FuzzCheckpoint(f *testing.F) {
	whole, s := filledDisk(f)
	s.add(s.log("a"), producerBatch(kafkawire.Producer{ID: 1, Transactional: true}, 1, 1))
	s.add(s.log("a"), kafkawire.BuildMarker(1, 0, false, 0, testNowMs))
	s.must(&Change{Epochs: &Epochs{Current: gap.MinEpoch + 1, Gap: gap.MinEpoch}, Records: []Record{{"k", []byte("v")}}})
	if err := s.checkpoint(); err != nil {
		f.Fatal(err)
	}
	f.Add(contentOf(f, whole, s.head.body.name()))
	f.Fuzz(func(t *testing.T, parts []byte) {
		mem, head := whole.Kill(), s.head
		head.body.size, head.body.crc = int64(len(parts)), checksum(parts)
		replaceFile(mem, head.body.name(), parts)
		replaceFile(mem, checkpointName, head.encode())
		openOrDamaged(t, mem)
	})
}

// FuzzSegment replaces a segment and its index. Readers must get the records
// that were written, or be told of the damage.
func FuzzSegment(f *testing.F) {
	whole, s := filledDisk(f)
	want, seg := describe(s.Store), s.log("b").active()
	if err := s.Close(); err != nil {
		f.Fatal(err)
	}
	f.Add(contentOf(f, whole, seg.name), contentOf(f, whole, seg.indexName()))
	f.Fuzz(func(t *testing.T, log, index []byte) {
		mem := whole.Kill()
		replaceFile(mem, seg.name, log)
		replaceFile(mem, seg.indexName(), index)
		if got := describe(openStepped(t, mem, tinyOptions()).Store); got != want && !strings.HasPrefix(got, seg.name+" is damaged at byte") {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	})
}
