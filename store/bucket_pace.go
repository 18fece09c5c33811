package store

import (
	"maps"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// pacedBytesPerCore is what may be downloaded in a second while records are being written.
	// Downloading, checking and sending that much takes less than a tenth of the core.
	pacedBytesPerCore = 64 << 20
	// pacedTime is how long after a write that holds.
	pacedTime = time.Second
	// pacedAhead is how far into the future pieces that are not needed yet may take turns. It is
	// longer than a fetch waits before it asks again, so that no turn goes unused.
	pacedAhead = 100 * time.Millisecond
	// A download that starts more than promptStart after its turn has waited for the processor, as
	// writes then do. Its turn is stretched in proportion, up to maxSlowdown times.
	promptStart, maxSlowdown = 2 * time.Millisecond, 8
	// A request costs the processor about as much as requestBytes do.
	requestBytes = 256 << 10
	// readerTime is how long a log counts as being read after a reader has asked for its pieces.
	readerTime = 200 * time.Millisecond
)

// pace makes downloads yield to writers, and so to the readers at the end of the logs. Neither Go
// nor the kernel knows that one is more urgent than the other: at full speed, each step of a write
// queues behind a dozen downloads. So downloads start one at a time, with pauses between them.
//
// The cache's mu guards all but wroteAt.
type pace struct {
	bytesPerSecond int64
	began          time.Time
	// wroteAt is the time from began to the last write, or 0.
	wroteAt atomic.Int64
	// nextTurn is when the next download may start.
	nextTurn time.Time
	readers  map[*Log]*coldReader
	prunedAt time.Time
}

// coldReader stands for those who are reading a log's evicted segments.
type coldReader struct {
	askedAt time.Time
	// The log ends at end. Its growth from matched to there has not yet been matched by downloads.
	matched, end int64
}

// turn is a download's part of the time. It has no length while there is no limit.
type turn struct {
	start  time.Time
	length time.Duration
}

func newPace() *pace {
	return &pace{bytesPerSecond: pacedBytesPerCore * int64(runtime.GOMAXPROCS(0)), began: time.Now(), readers: map[*Log]*coldReader{}}
}

func (l *Log) isForClients() bool {
	policy := l.policy.Load()
	return policy != nil && !policy.Internal
}

func (p *pace) noteWrite() { p.wroteAt.Store(int64(max(time.Since(p.began), 1))) }

func (p *pace) appliesAt(now time.Time) bool {
	wroteAt := time.Duration(p.wroteAt.Load())
	return wroteAt > 0 && now.Sub(p.began)-wroteAt < pacedTime
}

// noteReader is told where a log ends, and returns how many logs are being read.
func (p *pace) noteReader(l *Log, end int64, now time.Time) int {
	r := p.readers[l]
	if r == nil {
		r = &coldReader{matched: end}
		p.readers[l] = r
	}
	r.askedAt, r.end = now, max(r.end, end)
	p.forgetIdleReaders(now)
	return len(p.readers)
}

func (p *pace) forgetIdleReaders(now time.Time) {
	if now.Sub(p.prunedAt) < readerTime/2 {
		return
	}
	p.prunedAt = now
	maps.DeleteFunc(p.readers, func(_ *Log, r *coldReader) bool { return now.Sub(r.askedAt) >= readerTime })
}

// matchesGrowth reports whether a piece's log has grown by as many records as the piece has. Such a
// piece takes no turn, so that a reader gains on its log's writers however fast they are.
func (p *pace) matchesGrowth(w *wantedPiece) bool {
	r := p.readers[w.log]
	return r != nil && r.end-r.matched >= w.offsets()
}

// isBookedUp reports whether a piece that is not needed yet should be asked for later.
func (p *pace) isBookedUp(w *wantedPiece, now time.Time) bool {
	return p.nextTurn.Sub(now) > pacedAhead && p.appliesAt(now) && !p.matchesGrowth(w)
}

func (p *pace) takeTurn(w *wantedPiece, now time.Time) turn {
	t := turn{start: now}
	if !p.appliesAt(now) {
		return t
	}
	if p.matchesGrowth(w) {
		p.readers[w.log].matched += w.offsets()
		return t
	}
	cost := w.length
	if cost > windowedBytes { // Smaller pieces share their requests.
		cost = max(cost, requestBytes)
	}
	if p.nextTurn.After(now) {
		t.start = p.nextTurn
	}
	t.length = time.Duration(cost) * time.Second / time.Duration(p.bytesPerSecond)
	p.nextTurn = t.start.Add(t.length)
	return t
}

// jumpQueue starts a download at once, for a search or a reply that is half sent. Readers make up for
// it only while few turns are taken, or a long run of searches would keep them waiting long after it.
func (p *pace) jumpQueue(w *wantedPiece, now time.Time) turn {
	if !p.isBookedUp(w, now) {
		p.takeTurn(w, now)
	}
	return turn{start: now}
}

// noteStart puts later turns off if a download has started late.
func (p *pace) noteStart(t turn, now time.Time) {
	excess := min(now.Sub(t.start), maxSlowdown*promptStart) - promptStart
	if excess > 0 {
		p.nextTurn = p.nextTurn.Add(time.Duration(float64(t.length) * float64(excess) / float64(promptStart)))
	}
}
