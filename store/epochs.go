package store

import (
	"slices"
	"sort"

	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/kafkawire"
)

// Epochs are the leader epochs that all logs share.
type Epochs struct {
	// Current is written into each new batch.
	Current int32
	// Gap is the epoch of the latest gap, or 0 if there has been none. When it rises,
	// every log skips to gap.End of it. A new log starts there too, since it may
	// bear the name of one that clients have read.
	Gap int32
}

// Epochs returns the epochs as of the changes written so far.
func (s *Store) Epochs() Epochs { return *s.epochs.Load() }

// HighestOffset returns the furthest end of any log.
func (s *Store) HighestOffset() (highest int64) {
	for l := range s.allLogs {
		l.mu.Lock()
		highest = max(highest, l.next)
		l.mu.Unlock()
	}
	return highest
}

func (s *Store) setEpochs(next Epochs) {
	if next.Gap > s.Epochs().Gap {
		for _, l := range s.logs {
			l.skip(next.Gap)
		}
	}
	s.epochs.Store(&next)
}

// epochStart says from which offset on a log's batches have an epoch. Before the
// first, they have epoch 0.
type epochStart struct {
	epoch  int32
	offset int64
	// gap says that the epoch has no batches, and reaches to gap.End of it.
	gap bool
}

// skip ends the log with a gap. One that follows another takes it in.
func (l *Log) skip(epoch int32) {
	l.mu.Lock()
	start := epochStart{epoch: epoch, offset: l.next, gap: true}
	if last := len(l.epochs) - 1; last >= 0 && l.epochs[last].gap {
		start.offset = l.epochs[last].offset
		l.epochs = l.epochs[:last]
	}
	l.epochs = append(l.epochs, start)
	l.next = max(l.next, gap.End(epoch))
	l.start = l.pastGapLocked(l.start)
	l.notifyLocked()
	l.mu.Unlock()
	l.noteChange()
	l.joinCommit()
}

// noteEpochLocked accounts for an appended batch.
func (l *Log) noteEpochLocked(b kafkawire.Batch) {
	if b.LeaderEpoch() > l.epochAtLocked(b.BaseOffset()) {
		l.epochs = append(l.epochs, epochStart{epoch: b.LeaderEpoch(), offset: b.BaseOffset()})
	}
}

// forgetEpochsLocked drops the epochs that ended before the log's start. A gap that
// ends there stays, since a reader inside it has missed nothing.
func (l *Log) forgetEpochsLocked() {
	n := 0
	for n+1 < len(l.epochs) && l.epochs[n+1].offset < l.start {
		n++
	}
	l.epochs = slices.Delete(l.epochs, 0, n)
}

func (l *Log) epochStartLocked(offset int64) epochStart {
	after := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].offset > offset })
	if after == 0 {
		return epochStart{}
	}
	return l.epochs[after-1]
}

func (l *Log) epochAtLocked(offset int64) int32 { return l.epochStartLocked(offset).epoch }

func (l *Log) pastGapLocked(offset int64) int64 {
	if start := l.epochStartLocked(offset); start.gap {
		return max(offset, gap.End(start.epoch))
	}
	return offset
}

// PastGap returns the end of the gap that offset lies in, or else offset.
func (l *Log) PastGap(offset int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pastGapLocked(offset)
}

// Gaps returns the offsets that the log has skipped. It forgets those before its start,
// so where there may have been any, all the deleted offsets count as one gap.
func (l *Log) Gaps() (gaps []gap.Range) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next < gap.End(gap.MinEpoch) {
		return nil
	}
	gaps = append(gaps, gap.Range{End: l.start})
	for _, start := range l.epochs {
		if start.gap && start.offset >= l.start {
			gaps = append(gaps, gap.Range{Start: start.offset, End: gap.End(start.epoch)})
		}
	}
	return gaps
}

// EpochAt returns the leader epoch in which an offset was, or will be, written.
func (l *Log) EpochAt(offset int64) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset >= l.next {
		return l.store.Epochs().Current
	}
	return l.epochAtLocked(offset)
}

// EpochEnd returns the log's last epoch up to the one asked for, and the offset
// at which that ends. A reader who got further in it has read what is now lost.
func (l *Log) EpochEnd(asked int32) (epoch int32, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	epoch, end = asked, l.durable
	after := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].epoch > asked })
	if after > 0 && asked < l.store.Epochs().Current {
		epoch = l.epochs[after-1].epoch
	}
	if after < len(l.epochs) {
		end = min(end, l.epochs[after].offset)
	}
	return epoch, end
}

// emptyBatch returns a batch without records, which carries a reader past offset.
func emptyBatch(offset int64, epoch int32, timestamp int64) kafkawire.Batch {
	b := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: timestamp})
	b.Place(offset, epoch)
	b, err := b.Filter(storedLimit, 0, func(kafkawire.Record) bool { return false })
	if err != nil {
		panic(err) // The batch was built just above.
	}
	return b
}
