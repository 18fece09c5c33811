package store

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/chain"
)

const (
	cacheDir = "cache"
	// downloadPieces is how many of the largest pieces are in flight. Twice as many small ones are.
	downloadPieces = 16
	// A piece counts as at least this much, which bounds the number of files.
	minCachedBytes = 16 << 10
	minCacheBytes  = 4 << 20
	// memoryPieces is how many of the largest pieces stay in memory, which is enough for the read-ahead
	// and for what eight readers are in the middle of. While the disk has no room, extraMemoryBytes more do.
	memoryPieces, extraMemoryBytes = aheadPieces + 8, 32 << 20

	// These say how long the cache keeps a piece that was last read or asked for, one that nobody has read, and a failure.
	cachedTime, unreadTime, failedTime = time.Minute, 10 * time.Second, time.Second
)

// cacheBytes is the size of a server's cache.
func (o *BucketOptions) cacheBytes() int64 {
	if o.LocalBytes == 0 {
		return 256 << 20
	}
	return min(max(o.LocalBytes/4, minCacheBytes), 1<<30)
}

// pieceCache keeps verified pieces of evicted segments. Most are read once, and a file would
// cost more than their download, so only those that memory has no room for get one. It is never synced.
// A store that is only read keeps them all in memory.
type pieceCache struct {
	store     *Store
	bucket    bucket.Bucket
	room      *semaphore.Weighted
	ctx       context.Context
	cancel    context.CancelFunc
	downloads sync.WaitGroup
	windows   windows
	// searches bounds the searches by time, each of which keeps a piece in the cache.
	searches chan struct{}

	mu   sync.Mutex
	pace *pace
	// limit is cacheBytes, or less since the disk was full.
	limit, memoryLimit int64
	entries            map[placeInBucket]*cached
	recent             list.List // Of *cached, least recently used first.
	passed             []*cached // Those in memory that give way first, in order.
	// bytes counts all entries. Of those, some are on their way, unread, or in memory.
	bytes, comingBytes, unreadBytes, memoryBytes int64
	made                                         int64 // Numbers the files.
	loggedAt                                     time.Time
}

type placeInBucket struct {
	object chain.ObjectID
	at     int64
}

// wantedPiece is a piece, and what it is checked against.
type wantedPiece struct {
	piece
	log  *Log
	from indexEntry
}

func (w *wantedPiece) place() placeInBucket { return placeInBucket{w.object, w.at} }

func (w *wantedPiece) offsets() int64 { return w.end.offset - w.from.offset }

// cached is a piece that has been asked for. The cache's mu guards it until done is closed,
// and from then on its use.
type cached struct {
	wantedPiece
	name    string
	turn    turn
	started bool
	done    chan struct{}
	err     error
	data    []byte // nil if the file has it.

	element *list.Element
	users   int
	// read is set by its first use, and passed once a reader has got to its end.
	read, passed    bool
	usedAt, askedAt time.Time
}

func (e *cached) weight() int64 {
	return max(e.length, min(minCachedBytes, e.log.store.opts.pieceBytes))
}

func (e *cached) isDone() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

func newPieceCache(s *Store, b bucket.Bucket) *pieceCache {
	c := &pieceCache{
		store: s, bucket: b, limit: s.opts.Bucket.cacheBytes(), memoryLimit: memoryPieces * s.opts.pieceBytes,
		entries:  map[placeInBucket]*cached{},
		pace:     newPace(),
		searches: make(chan struct{}, downloadPieces/2),
		room:     semaphore.NewWeighted(downloadPieces * s.opts.pieceBytes),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// clearDir removes what the last run left.
func (c *pieceCache) clearDir() error {
	dir := c.store.fs
	if dir.MakeDir(cacheDir) != nil {
		return nil // On a full disk, pieces stay in memory.
	}
	files, err := dir.List(cacheDir)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		err = errors.Join(err, c.store.files.remove(cacheDir+"/"+name))
	}
	return err
}

func (c *pieceCache) close() {
	c.cancel()
	c.downloads.Wait()
	c.trim(func(*cached) bool { return true })
}

// findLocked returns nil for a piece that has not been asked for, or whose failure is old.
func (c *pieceCache) findLocked(w *wantedPiece) *cached {
	e := c.entries[w.place()]
	switch {
	case e == nil:
	case e.err == nil:
		c.recent.MoveToBack(e.element)
		e.askedAt = time.Now()
	case time.Since(e.usedAt) >= failedTime:
		c.forgetLocked(e)
		return nil
	}
	return e
}

func (c *pieceCache) addLocked(w *wantedPiece, takeTurn func(*wantedPiece, time.Time) turn) *cached {
	c.made++
	now := time.Now()
	e := &cached{wantedPiece: *w, name: fmt.Sprint(cacheDir, "/", c.made), done: make(chan struct{}), usedAt: now, askedAt: now}
	e.turn = takeTurn(w, now)
	c.entries[w.place()], e.element = e, c.recent.PushBack(e)
	c.bytes += e.weight()
	c.comingBytes += e.weight()
	c.unreadBytes += e.weight()
	return e
}

func (c *pieceCache) forgetLocked(e *cached) {
	if c.entries[e.place()] != e {
		return
	}
	delete(c.entries, e.place())
	c.recent.Remove(e.element)
	c.bytes -= e.weight()
	c.memoryBytes -= int64(len(e.data))
	c.markReadLocked(e)
}

func (c *pieceCache) markReadLocked(e *cached) {
	if !e.read {
		e.read = true
		c.unreadBytes -= e.weight()
	}
}

// ask reports whether a piece is at hand, or why it could not be had. If neither, it is
// downloaded unless too much is already. A piece that is not needed yet gives way sooner.
func (c *pieceCache) ask(w *wantedPiece, needed bool) (atHand bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.findLocked(w); e != nil {
		return e.isDone() && e.err == nil, e.err
	}
	waiting := c.unreadBytes
	if needed {
		waiting = c.comingBytes
	}
	if waiting > 0 && waiting+w.length > c.limit/2 || c.ctx.Err() != nil {
		return false, nil
	}
	if !needed && c.pace.isBookedUp(w, time.Now()) {
		return false, nil
	}
	e := c.addLocked(w, c.pace.takeTurn)
	if c.store.opts.drive == nil {
		c.downloads.Go(func() { c.download(e) })
	}
	return false, nil
}

// noteReader returns how many logs have their evicted segments read, of which l is one.
func (c *pieceCache) noteReader(l *Log) int {
	bounds, _ := l.Bounds() // The read reports a failure.
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pace.noteReader(l, bounds.End, time.Now())
}

// has reports whether a piece has been asked for lately.
func (c *pieceCache) has(p *piece) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[placeInBucket{p.object, p.at}] != nil
}

// use waits for a piece, and hands it to a job while it stays in the cache.
func (c *pieceCache) use(w *wantedPiece, job func(*cached) error) error {
	c.mu.Lock()
	e := c.findLocked(w)
	if e == nil {
		e = c.addLocked(w, c.pace.jumpQueue)
	}
	e.users++
	c.markReadLocked(e)
	c.mu.Unlock()

	c.download(e)
	<-e.done
	if e.err != nil {
		c.endUse(e, nil)
		return e.err
	}
	err := job(e)
	c.endUse(e, err)
	return err
}

func (c *pieceCache) endUse(e *cached, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.users--
	if e.err == nil {
		e.usedAt = time.Now()
	}
	// The next reader gets the piece afresh if its file is spoiled.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, syscall.EIO) {
		c.forgetLocked(e)
	}
}

func (c *pieceCache) readAt(e *cached, p []byte, position int64) error {
	if e.data != nil {
		_, err := bytes.NewReader(e.data).ReadAt(p, position)
		return err
	}
	return c.store.files.readAt(e.name, p, position)
}

func (c *pieceCache) send(e *cached, socket int, position, n int64) (sent int, err error) {
	if e.data != nil {
		sent, err = syscall.Write(socket, e.data[position:position+n])
		return max(sent, 0), err
	}
	err = c.store.files.use(e.name, false, func(f *openFile) error {
		sent, err = f.SendTo(socket, position, int(n))
		return err
	})
	return sent, err
}
