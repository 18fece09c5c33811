package store

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/kafkawire"
)

// The commits that follow damage to the journal cannot be replayed, since they build
// on the unreadable ones: a transaction might be torn, or end with the wrong marker.
// But a batch outside a transaction stands alone, and names its log and its offsets.

// rescueLaterBatches adds those batches to the logs that exist.
func (r *repairer) rescueLaterBatches() error {
	byLog := map[int64][]entry{}
	for _, f := range r.found.remnants {
		data, err := r.journal.readFrame(f, nil)
		if err != nil || checksum(data[frameHeaderBytes:]) != f.crc {
			continue
		}
		entries, _ := decodeEntries(data[frameHeaderBytes:])
		for _, e := range entries {
			if r.logs[e.logID] != nil && len(e.batch) >= kafkawire.BatchHeaderBytes && !e.batch.Transactional() {
				byLog[e.logID] = append(byLog[e.logID], e)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byLog)) {
		if err := r.rescue(r.logs[id], byLog[id]); err != nil {
			return err
		}
	}
	return nil
}

// rescue gives a log one more segment, which holds the entries' batches.
func (r *repairer) rescue(l *Log, entries []entry) error {
	out := &rewriter{seg: l.newSegment(newSummary(l.next, 1, entries[0].timeMs))}
	// A later compaction may have left a file of that name, which has been kept under another.
	if err := r.files.remove(out.seg.name); err != nil {
		return err
	}
	for _, e := range entries {
		b := e.batch
		if e.kind == entryPlaced {
			b, _ = r.readPlaced(&e) // One that cannot be read is lost like the others.
		}
		if b == nil || b.BaseOffset() < l.next {
			continue
		}
		if err := out.add(b); err != nil {
			return err
		}
		// The commit that made a gap may be among the lost.
		if epoch := min(gap.LatestEpoch(b.BaseOffset()), b.LeaderEpoch()-1); epoch >= gap.MinEpoch && epoch > max(gap.LatestEpoch(l.next), l.epochAtLocked(l.next)) {
			l.skip(epoch)
		}
		out.seg.modifiedMs = e.timeMs
		l.advanceLocked(b, e.timeMs)
		r.setEpochs(Epochs{Current: max(r.Epochs().Current, b.LeaderEpoch()), Gap: r.Epochs().Gap})
		r.report.Rescued++
	}
	if err := out.finish(); err != nil || out.seg.size == 0 {
		return err
	}
	if last := l.active(); last != nil && last.size == 0 {
		last.drop(&r.dropped)
		l.segments = l.segments[:len(l.segments)-1]
	}
	l.segments = append(l.segments, l.segmentOnDisk(out.seg.summary))
	l.roll(r.nowMs()) // Only a segment of generation 0 takes appends.
	return r.files.remove(l.active().name)
}
