package store

import (
	"errors"
	"math/big"
	"slices"
	"time"

	"github.com/sluice/sluice/kafkawire"
)

// indexEntry describes a segment up to the batch at position. The stretch from
// one entry to the next is the unit of searching and of verifying.
//
// An index file is a row of entries, each as four u64 and a CRC-32C that also
// covers the segment's name and the entry's number. It is never synced: the
// segment can always give it again. Most segments have none until their second entry;
// see impliedEntry.
type indexEntry struct {
	offset, position     int64
	maxTimestamp, digest int64 // Of the batches before position.
}

const indexEntryBytes = 4*8 + 4

func (seg *segment) indexChecksum(fields []byte, number int64) uint32 {
	return checksum(fields) ^ checksum([]byte(seg.name)) ^ uint32(number)
}

// unsavedIndex is a run of entries, and the number of the first.
type unsavedIndex struct {
	seg     *segment
	first   int64
	entries []indexEntry
}

func (seg *segment) unsavedIndex() unsavedIndex {
	seg.log.mu.Lock()
	defer seg.log.mu.Unlock()
	return unsavedIndex{seg, seg.savedIndex, seg.index[int64(len(seg.index))-(seg.indexed-seg.savedIndex):]}
}

// impliedEntry returns the first entry of a segment that was appended to, which needs no
// file. The kernel would write the files of many small partitions back all at once, and
// keep the journal's syncs waiting.
func (seg *segment) impliedEntry() (first indexEntry, implied bool) {
	return indexEntry{offset: seg.base, maxTimestamp: -1}, seg.generation == 0
}

func (u unsavedIndex) save() error {
	seg := u.seg
	first, implied := seg.impliedEntry()
	if len(u.entries) == 0 || implied && u.first+int64(len(u.entries)) == 1 {
		return nil
	}
	if implied && u.first == 1 {
		u.first, u.entries = 0, append([]indexEntry{first}, u.entries...)
	}
	var data []byte
	for i, e := range u.entries {
		for _, field := range [...]int64{e.offset, e.position, e.maxTimestamp, e.digest} {
			data = be.AppendUint64(data, uint64(field))
		}
		data = be.AppendUint32(data, seg.indexChecksum(data[i*indexEntryBytes:], u.first+int64(i)))
	}
	f, err := seg.log.store.fs.Open(seg.indexName(), true)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, u.first*indexEntryBytes)
	if err == nil {
		err = f.StartSync(u.first*indexEntryBytes, len(data))
	}
	if err = errors.Join(err, f.Close()); err == nil {
		seg.log.mu.Lock()
		defer seg.log.mu.Unlock()
		seg.savedIndex = max(seg.savedIndex, u.first+int64(len(u.entries)))
	}
	return err
}

// loadIndex reads in the entries that are not in memory. The caller holds the
// segment, which keeps them there.
func (seg *segment) loadIndex() error {
	seg.loadMu.Lock()
	defer seg.loadMu.Unlock()
	seg.log.mu.Lock()
	m, missing := seg.summary, seg.indexed-int64(len(seg.index))
	seg.log.mu.Unlock()
	if missing == 0 {
		return nil
	}
	entries, err := seg.readIndex(missing)
	if err != nil {
		logger := seg.log.store.opts.Logger
		logger.Warn("rebuilding an index", "file", seg.log.store.fs.Path(seg.indexName()), "because", err)
		if entries, err = seg.rebuildIndex(m); err != nil {
			return err
		}
		entries = entries[:missing]
		if err := (unsavedIndex{seg, 0, entries}).save(); err != nil {
			logger.Warn("could not save a rebuilt index", "error", err)
		}
	}
	seg.log.mu.Lock()
	defer seg.log.mu.Unlock()
	seg.index, seg.loaded = slices.Concat(entries, seg.index), seg.loaded+missing
	seg.log.store.loadedIndex.Add(missing)
	return nil
}

// unloadIndexLocked frees the entries that the index file has. Nobody may hold the segment.
func (seg *segment) unloadIndexLocked() {
	if unsaved := int(seg.indexed - seg.savedIndex); unsaved < len(seg.index) {
		seg.index = slices.Clone(seg.index[len(seg.index)-unsaved:])
	}
	seg.log.store.loadedIndex.Add(-seg.loaded)
	seg.loaded = 0
}

func (seg *segment) readIndex(count int64) ([]indexEntry, error) {
	if first, implied := seg.impliedEntry(); implied && count == 1 {
		return []indexEntry{first}, nil
	}
	f, err := seg.log.store.fs.Open(seg.indexName(), false)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, count*indexEntryBytes)
	if _, err := f.ReadAt(data, 0); err != nil {
		return nil, err
	}
	entries := make([]indexEntry, count)
	for i := range entries {
		b := data[i*indexEntryBytes:]
		if be.Uint32(b[32:]) != seg.indexChecksum(b[:32], int64(i)) {
			return nil, errors.New("an entry fails its checksum")
		}
		entries[i] = indexEntry{int64(be.Uint64(b)), int64(be.Uint64(b[8:])), int64(be.Uint64(b[16:])), int64(be.Uint64(b[24:]))}
	}
	return entries, nil
}

// rebuildIndex reads the whole segment, which must turn out as want describes it.
func (seg *segment) rebuildIndex(want summary) (entries []indexEntry, err error) {
	got := newSummary(want.base, want.generation, 0)
	err = seg.scan(0, want.size, true, func(b kafkawire.Batch, _ int64) bool {
		entries = got.add(b, entries, seg.log.store.opts.indexBytes)
		return true
	})
	if err == nil {
		err = seg.checkDigest(0, want.size, got.digest, want.digest)
	}
	if err == nil && got.indexed != want.indexed {
		err = seg.damaged(0, "it and the checkpoint disagree on the size of its index")
	}
	return entries, err
}

const (
	indexIdleTime = time.Minute
	trustTime     = 10 * time.Minute
)

// coolLocked frees the index of a segment that nobody reads. Once it has been
// left alone for long enough, its bytes will be verified afresh.
func (seg *segment) coolLocked(nowMs int64) {
	if seg.readers > 0 || nowMs-seg.lastRead < indexIdleTime.Milliseconds() {
		return
	}
	seg.unloadIndexLocked()
	if nowMs-max(seg.lastRead, seg.modifiedMs) >= trustTime.Milliseconds() {
		seg.trustedFrom, seg.verified = seg.size, big.Int{}
	}
}
