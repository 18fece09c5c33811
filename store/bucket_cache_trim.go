package store

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/buffers"
)

// trim removes the entries that nobody uses and that goes accepts, least recently used first.
// goes is called with mu held.
func (c *pieceCache) trim(goes func(*cached) bool) {
	var files []string
	c.mu.Lock()
	for element := c.recent.Front(); element != nil; {
		e := element.Value.(*cached)
		element = element.Next()
		if e.users > 0 || !e.isDone() {
			continue
		}
		if !goes(e) {
			break
		}
		if e.data == nil && e.err == nil {
			files = append(files, e.name)
		}
		c.dropLocked(e)
	}
	c.mu.Unlock()
	for _, name := range files {
		_ = c.store.files.remove(name) // The next start tries again.
	}
}

// pass notes that a reader is done with some pieces.
func (c *pieceCache) pass(pieces []piece) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range pieces {
		if e := c.entries[placeInBucket{pieces[i].object, pieces[i].at}]; e != nil {
			c.passLocked(e)
		}
	}
}

func (c *pieceCache) passLocked(e *cached) {
	if e.data != nil && !e.passed {
		e.passed, c.passed = true, append(c.passed, e)
	}
}

// dropPassedLocked makes room in memory for so many bytes, as far as pieces have been passed.
func (c *pieceCache) dropPassedLocked(bytes int64) {
	for len(c.passed) > 0 && c.memoryBytes+bytes > c.memoryLimit {
		oldest := c.passed[0]
		c.passed[0], c.passed, oldest.passed = nil, c.passed[1:], false
		if oldest.users == 0 && oldest.isDone() {
			c.dropLocked(oldest)
		}
	}
}

// bufferFor returns room for a download, which is that of a passed piece once memory is full.
func (c *pieceCache) bufferFor(e *cached) []byte {
	c.mu.Lock()
	c.dropPassedLocked(c.comingBytes)
	c.mu.Unlock()
	return buffers.Get(int(e.length))[:e.length]
}

// keepInMemory takes over a piece's bytes if it must, or if that displaces only pieces that have been passed.
func (c *pieceCache) keepInMemory(e *cached, data []byte, must bool) (kept bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropPassedLocked(e.length)
	if !must && c.memoryBytes+e.length > c.memoryLimit {
		return false
	}
	e.data = data
	c.memoryBytes += e.length
	return true
}

// dropLocked is for an entry that nobody uses. Its file, if it has one, is left to the caller.
func (c *pieceCache) dropLocked(e *cached) {
	c.forgetLocked(e)
	buffers.Put(e.data)
	e.data = nil
}

// giveWay is for a full disk. The cache may be what has filled it, and writers come first.
func (c *pieceCache) giveWay() {
	c.mu.Lock()
	onDisk := c.bytes - c.comingBytes - c.memoryBytes
	c.limit = min(c.limit, max(onDisk/2, minCacheBytes))
	c.mu.Unlock()
	c.trim(c.isOverfullLocked)
}

func (c *pieceCache) isOverfullLocked(*cached) bool {
	return c.bytes > c.limit || c.memoryBytes > c.memoryLimit+extraMemoryBytes && !c.store.readOnly
}

// expire frees what has been left alone.
func (c *pieceCache) expire() {
	c.windows.expire()
	if load(&c.store.stalled) != nil {
		c.giveWay()
	}
	// A slow reader keeps asking for its read-ahead, and would have it downloaded again and again.
	c.trim(func(e *cached) bool { return min(time.Since(e.usedAt), time.Since(e.askedAt)) >= cachedTime })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passed = slices.DeleteFunc(c.passed, func(e *cached) bool { return e.data == nil })
	if len(c.entries) == 0 && load(&c.store.stalled) == nil {
		c.limit = c.store.opts.Bucket.cacheBytes()
	}
	c.pace.forgetIdleReaders(time.Now())
	for element := c.recent.Front(); element != nil; element = element.Next() {
		e := element.Value.(*cached)
		if e.isDone() && time.Since(e.usedAt) >= unreadTime {
			c.markReadLocked(e) // Its reader has gone, and must not keep others from reading ahead.
		}
		if e.isDone() && time.Since(e.askedAt) >= unreadTime {
			c.passLocked(e) // Nor push their pieces out to files.
		}
	}
}
