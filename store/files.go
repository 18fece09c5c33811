package store

import (
	"container/list"
	"errors"
	"io/fs"
	"sync"

	"github.com/sluice/sluice/store/disk"
)

// fileCache keeps a bounded number of segment files open, so that partitions
// may outnumber descriptors.
type fileCache struct {
	fs    disk.FS
	limit int

	mu   sync.Mutex
	open map[string]*openFile
	idle list.List // Of *openFile, least recently used first.
}

type openFile struct {
	disk.File
	cache *fileCache
	name  string
	users int
	idle  *list.Element
}

func newFileCache(fs disk.FS, limit int) *fileCache {
	return &fileCache{fs: fs, limit: limit, open: map[string]*openFile{}}
}

// acquire returns a file that stays open until its release.
func (c *fileCache) acquire(name string, create bool) (*openFile, error) {
	if f := c.share(name, nil); f != nil {
		return f, nil
	}
	file, err := c.fs.Open(name, create)
	if err != nil {
		return nil, err
	}
	opened := &openFile{File: file, cache: c, name: name}
	f := c.share(name, opened)
	if f != opened {
		file.Close()
	}
	return f, nil
}

// share returns the cached file of that name, caching fallback if there is none.
func (c *fileCache) share(name string, fallback *openFile) *openFile {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.open[name]
	if f == nil {
		f = fallback
		if f == nil {
			return nil
		}
		c.open[name] = f
	}
	f.users++
	if f.idle != nil {
		c.idle.Remove(f.idle)
		f.idle = nil
	}
	return f
}

func (f *openFile) release() {
	c := f.cache
	var evicted *openFile
	c.mu.Lock()
	f.users--
	if f.users == 0 && c.open[f.name] != f {
		evicted = f
	} else if f.users == 0 {
		f.idle = c.idle.PushBack(f)
		if len(c.open) > c.limit {
			evicted = c.forgetLocked(c.idle.Front().Value.(*openFile).name)
		}
	}
	c.mu.Unlock()
	if evicted != nil {
		evicted.Close() // A write-back error is reported by the next sync.
	}
}

// forgetLocked takes a file out of the cache, and returns it if it is for the caller to close.
func (c *fileCache) forgetLocked(name string) *openFile {
	f := c.open[name]
	delete(c.open, name)
	if f == nil || f.users > 0 {
		return nil
	}
	c.idle.Remove(f.idle)
	return f
}

func (c *fileCache) use(name string, create bool, do func(*openFile) error) error {
	f, err := c.acquire(name, create)
	if err != nil {
		return err
	}
	defer f.release()
	return do(f)
}

func (c *fileCache) readAt(name string, p []byte, position int64) error {
	return c.use(name, false, func(f *openFile) error {
		_, err := f.ReadAt(p, position)
		return err
	})
}

// remove deletes a file, if it exists.
func (c *fileCache) remove(name string) error {
	c.mu.Lock()
	f := c.forgetLocked(name)
	c.mu.Unlock()
	if f != nil {
		f.Close()
	}
	if err := c.fs.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (c *fileCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.open {
		if f := c.forgetLocked(name); f != nil {
			f.Close()
		}
	}
}
