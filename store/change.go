package store

import (
	"context"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/kafkawire"
)

// Change is a set of writes that recovery finds whole or not at all. It belongs
// to the store from Submit until Done.
type Change struct {
	PutTopics    []TopicSpec
	DeleteTopics []TopicID
	Trims        []Trim
	Records      []Record
	// Epochs, if set, replaces the store's, which may only rise. The end of a new gap
	// lies beyond HighestOffset.
	Epochs *Epochs
	// Appends succeed or are refused one by one. If Done reports an error, it
	// overrides their outcomes.
	Appends []Append
	// Incidental are appends that the change does without if the disk has no room for them.
	Incidental []Append

	// Buffered has Done called once the kernel has the change, before any sync.
	Buffered bool
	// Done must not block. Those of changes that are not Buffered run one at a
	// time, in the order of submission, apart from those that ErrBucketAway refuses.
	Done func(error)

	// bytes is at least what it has the writer write.
	bytes int
	err   error
}

// Append adds one validated batch to a log.
type Append struct {
	Log *Log
	// Batch is borrowed, and its base offset is written into it.
	Batch kafkawire.Batch
	// Check, if set, may refuse a batch that is not a duplicate, given what the
	// log knows of its producer just before it. It must not block.
	Check func(Producer) error
	// Essential takes the batch even at MaxProducers or MaxAborted.
	Essential bool
	// Holder, if set, may have no more than its share of those two limits.
	Holder limit.Holder

	// The outcome. A duplicate appends nothing, and reports the offset and the
	// maximum timestamp that its original got.
	BaseOffset int64
	Timestamp  int64
	Duplicate  bool
	Err        error

	buffered  bool // As its change is.
	preplaced *preplacement
}

// Trim drops a log's records below an offset, which is at most its durable end.
type Trim struct {
	Log    *Log
	Offset int64
}

// Submit queues a change. It never blocks, and never calls Done itself. The
// caller bounds how much it has outstanding. An empty change costs no write,
// and is done once everything submitted before it is.
func (s *Store) Submit(c *Change) {
	// A bulky change is written while the previous one is still being synced.
	early := c.Buffered || s.isBulky(c)
	c.bytes = s.journalBytes(c)
	for i := range c.Appends {
		a := &c.Appends[i]
		a.buffered = c.Buffered
		if s.isDirect(a.Batch) {
			c.bytes += len(a.Batch)
		}
	}
	for i := range c.Incidental {
		c.bytes += len(c.Incidental[i].Batch)
	}
	s.queueMu.Lock()
	if s.closed {
		s.queueMu.Unlock()
		go c.Done(ErrClosed)
		return
	}
	s.queue = append(s.queue, c)
	s.queueMu.Unlock()
	if early {
		s.wakeWriter.send()
	} else {
		s.wakeCommitter.send()
	}
}

// Apply submits a change, setting its Done, and waits for it. If ctx ends
// first, the change may still land, and stays the store's.
func (s *Store) Apply(ctx context.Context, c *Change) error {
	done := make(chan error, 1)
	c.Done = func(err error) { done <- err }
	s.Submit(c)
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Store) isBulky(c *Change) bool { return len(c.Appends) > 0 && s.isDirect(c.Appends[0].Batch) }

func (s *Store) isDirect(b kafkawire.Batch) bool { return len(b) >= s.opts.DirectBytes && !b.Control() }

// entryOverhead is more than the fixed fields of any entry take.
const entryOverhead = 64

// journalBytes returns at least the size of c's entries.
func (s *Store) journalBytes(c *Change) int {
	n := entryOverhead * (len(c.DeleteTopics) + len(c.Trims))
	if c.Epochs != nil {
		n += entryOverhead
	}
	for _, t := range c.PutTopics {
		n += entryOverhead + len(t.Name)
		for key, value := range t.Config {
			n += entryOverhead + len(key) + len(value)
		}
	}
	for _, r := range c.Records {
		n += entryOverhead/4 + len(r.Key) + len(r.Value)
	}
	for i := range c.Appends {
		if b := c.Appends[i].Batch; s.isDirect(b) {
			n += 3*entryOverhead + kafkawire.BatchHeaderBytes
		} else {
			n += 2*entryOverhead + len(b)
		}
	}
	return n
}

// addsRecords reports whether c has batches from clients. Only those wait for a
// stalled disk: while the journal has room, groups go on and transactions end.
func (c *Change) addsRecords() bool {
	for i := range c.Appends {
		if !c.Appends[i].Batch.Control() {
			return true
		}
	}
	return false
}

// freesRoom reports whether c may use the end of the journal that is kept for
// getting out of a full disk.
func (c *Change) freesRoom() bool { return len(c.DeleteTopics)+len(c.Trims) > 0 }
