package store

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"github.com/sluice/sluice/kafkawire"
)

// pass is one compaction of one log.
type pass struct {
	log    *Log
	policy *Policy
	nowMs  int64
	// segments are held, and those not yet rewritten.
	segments []*segment
	// start is the log's. The keys in [dirtyFrom, end) are noted in latest, and
	// nothing from end on is touched. Every transaction before end is decided.
	start, dirtyFrom, end int64
	latest                keyOffsets

	// aborted is in the order of markers, until run sorts a copy by producer.
	aborted []Aborted
	// lastBatches has the base offset of each live producer's latest batch.
	lastBatches map[int64]bool
	// surviving has the producers whose current transaction has kept a record.
	surviving map[int64]bool
	keeps     []bool // For the records of one batch.
}

// keyOffsets maps keys to offsets in constant room each. It holds 128 bits of a
// SHA-256 of the key behind a secret, so no client can make two keys collide.
type keyOffsets struct {
	offsets map[[16]byte]int64
	scratch []byte // The secret, then the key.
}

const secretBytes = 16

func newKeyOffsets() keyOffsets {
	k := keyOffsets{offsets: map[[16]byte]int64{}, scratch: make([]byte, secretBytes)}
	rand.Read(k.scratch)
	return k
}

func (k *keyOffsets) digest(key []byte) [16]byte {
	k.scratch = append(k.scratch[:secretBytes], key...)
	sum := sha256.Sum256(k.scratch)
	return [16]byte(sum[:])
}

// put reports false if the key is new and there are already limit others.
func (k *keyOffsets) put(key []byte, offset int64, limit int) bool {
	digest := k.digest(key)
	if len(k.offsets) >= limit {
		if _, known := k.offsets[digest]; !known {
			return false
		}
	}
	k.offsets[digest] = offset
	return true
}

func (k *keyOffsets) supersedes(r kafkawire.Record) bool {
	return len(k.offsets) > 0 && k.offsets[k.digest(r.Key)] > r.Offset
}

// release lets go of the first n segments.
func (p *pass) release(n int) {
	for _, seg := range p.segments[:n] {
		seg.release()
	}
	p.segments = p.segments[n:]
}

func (p *pass) run() error {
	p.latest, p.surviving = newKeyOffsets(), map[int64]bool{}
	p.aborted = slices.Clone(p.aborted)
	slices.SortStableFunc(p.aborted, func(a, b Aborted) int { return cmp.Compare(a.ProducerID, b.ProducerID) })
	if err := p.noteKeys(); err != nil {
		return err
	}
	for len(p.segments) > 0 && p.segments[0].base < p.end {
		run := p.nextRun()
		if err := p.rewrite(run); err != nil {
			return err
		}
		p.release(len(run))
	}
	return nil
}

// each visits all of a segment's batches. It checks their digest as well as
// their CRCs, so that no damage is copied into a segment that looks sound.
func (p *pass) each(seg *segment, visit func(b kafkawire.Batch, position int64) error) (err error) {
	var digest, checkAt int64
	scanErr := seg.scan(0, seg.size, true, func(b kafkawire.Batch, position int64) bool {
		if position >= checkAt {
			if checkAt = position + wholeWindowBytes; !p.log.mayCompact() {
				err = errPassObsolete
				return false
			}
		}
		digest = chain(digest, b)
		err = visit(b, position)
		return err == nil
	})
	if err = cmp.Or(scanErr, err); err != nil {
		return err
	}
	return seg.checkDigest(0, seg.size, digest, seg.digest)
}

// noteKeys fills latest, and brings end forward if it runs out of room.
func (p *pass) noteKeys() error {
	limit := p.log.store.opts.CompactionKeys
	for _, seg := range p.segments {
		if seg.end <= p.dirtyFrom || max(seg.base, p.dirtyFrom) >= p.end {
			continue
		}
		err := p.each(seg, func(b kafkawire.Batch, _ int64) error {
			if b.NextOffset() <= p.dirtyFrom || b.BaseOffset() >= p.end || b.Control() || p.isAborted(b) {
				return nil
			}
			return scanStored(b, func(r kafkawire.Record) bool {
				if r.Key != nil && r.Offset >= p.dirtyFrom && !p.latest.put(r.Key, r.Offset, limit) {
					p.end = r.Offset
				}
				return r.Offset < p.end
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// storedLimit lifts the limit on decompressed size, which a batch met when it was appended.
const storedLimit = math.MaxInt32

func scanStored(b kafkawire.Batch, visit func(kafkawire.Record) bool) error {
	if err := b.Scan(storedLimit, visit); err != nil {
		return fmt.Errorf("batch at offset %d: %w", b.BaseOffset(), err)
	}
	return nil
}

func (p *pass) isAborted(b kafkawire.Batch) bool {
	if !b.Transactional() {
		return false
	}
	i, _ := slices.BinarySearchFunc(p.aborted, b, func(a Aborted, b kafkawire.Batch) int {
		return cmp.Or(cmp.Compare(a.ProducerID, b.ProducerID()), cmp.Compare(a.markerOffset, b.BaseOffset()))
	})
	return i < len(p.aborted) && p.aborted[i].ProducerID == b.ProducerID() && p.aborted[i].FirstOffset <= b.BaseOffset()
}

// nextRun returns the segments that will become one. Where retention applies
// too, a run spans no more time than a segment may: merged with ever newer
// records, old ones would never expire.
func (p *pass) nextRun() []*segment {
	first, n := p.segments[0], 1
	for size := first.size; n < len(p.segments); n++ {
		seg := p.segments[n]
		size += seg.size
		tooLong := p.policy.Delete && p.policy.Retention >= 0 && seg.newest()-first.oldest() > p.policy.SegmentAge.Milliseconds()
		if seg.base >= p.end || size > p.policy.SegmentBytes || tooLong {
			break
		}
	}
	return p.segments[:n]
}

// filter returns what is left of a batch, which may be nothing, and whether
// that differs from the batch.
func (p *pass) filter(b kafkawire.Batch) (left kafkawire.Batch, changed bool, err error) {
	if b.BaseOffset() >= p.end {
		return b, false, nil
	}
	kept, awaitsHorizon, err := p.judge(b)
	if err != nil {
		return nil, false, err
	}
	// An empty batch at the end of the pass carries consumers over the gap
	// before it. A producer's latest one shows its sequence, as in Kafka.
	if kept == 0 && b.NextOffset() < p.end && !p.lastBatches[b.BaseOffset()] {
		return nil, true, nil
	}
	// A batch has a horizon only while something in it waits for one, so a
	// horizon that has passed always means work.
	var horizon int64
	if awaitsHorizon && b.HasDeleteHorizon() {
		horizon = b.BaseTimestamp()
	} else if awaitsHorizon && b.NextOffset() <= p.end {
		horizon = p.nowMs + p.policy.DeleteRetention.Milliseconds()
	}
	if kept == len(p.keeps) && b.HasDeleteHorizon() == (horizon != 0) {
		return b, false, nil
	}
	i := -1
	left, err = b.Filter(storedLimit, horizon, func(kafkawire.Record) bool {
		i++
		return p.keeps[i]
	})
	if err == nil && len(left) > MaxBatchBytes {
		err = fmt.Errorf("the batch at offset %d would grow to %d bytes", b.BaseOffset(), len(left))
	}
	return left, true, err
}

// judge fills keeps and counts the records kept. It also reports whether one of
// them is only kept for slow readers: a tombstone, or a marker that ends nothing.
func (p *pass) judge(b kafkawire.Batch) (kept int, awaitsHorizon bool, err error) {
	expired := b.HasDeleteHorizon() && b.BaseTimestamp() <= p.nowMs
	void := b.NextOffset() <= p.start || !b.Control() && p.isAborted(b)
	spent := b.Control() && !p.surviving[b.ProducerID()]
	p.keeps = p.keeps[:0]
	err = scanStored(b, func(r kafkawire.Record) bool {
		keep, transient := !void, spent
		if keep && !b.Control() && r.Offset < p.end {
			keep, transient = r.Key != nil && !p.latest.supersedes(r), r.Value == nil
		}
		if keep = keep && (!transient || !expired); keep {
			kept, awaitsHorizon = kept+1, awaitsHorizon || transient
		}
		p.keeps = append(p.keeps, keep)
		return true
	})
	if b.Control() {
		delete(p.surviving, b.ProducerID())
	} else if b.Transactional() && kept > 0 {
		p.surviving[b.ProducerID()] = true
	}
	return kept, awaitsHorizon, err
}
