package store

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/store/chain"
)

// download does nothing if another caller has begun.
func (c *pieceCache) download(e *cached) {
	c.mu.Lock()
	started := e.started
	e.started = true
	c.mu.Unlock()
	if started {
		return
	}
	err := c.fetchAndKeep(e)

	c.mu.Lock()
	e.err, e.usedAt = err, time.Now()
	c.comingBytes -= e.weight()
	report := err != nil && c.ctx.Err() == nil && time.Since(c.loggedAt) >= retentionLogPause
	if report {
		c.loggedAt = time.Now()
	}
	close(e.done)
	c.mu.Unlock()
	if report {
		c.store.opts.Logger.Error("cannot read evicted records", "topic", e.log.topic, "partition", e.log.partition,
			"from_offset", e.from.offset, "next_offset", e.end.offset, "error", err)
	}
	e.log.mu.Lock()
	defer e.log.mu.Unlock()
	e.log.notifyLocked()
}

func (c *pieceCache) fetchAndKeep(e *cached) error {
	c.awaitTurn(e)
	done, err := c.takeRoom(c.ctx, e.length)
	if err != nil {
		return err
	}
	defer done()
	c.trim(c.isOverfullLocked)
	data := c.bufferFor(e)
	if err := c.fetchPiece(c.ctx, &e.wantedPiece, data); err != nil {
		return err
	}
	if c.keepInMemory(e, data, c.store.readOnly || load(&c.store.stalled) != nil) {
		return nil
	}
	err = c.store.files.use(e.name, true, func(f *openFile) error {
		_, err := f.WriteAt(data, 0)
		return err
	})
	if err != nil {
		_ = c.store.files.remove(e.name) // The next start tries again.
		c.giveWay()
		c.keepInMemory(e, data, true)
		return nil
	}
	buffers.Put(data)
	return nil
}

func (c *pieceCache) awaitTurn(e *cached) {
	if e.turn.length == 0 || c.store.opts.drive != nil {
		return
	}
	select {
	case <-time.After(time.Until(e.turn.start)):
	case <-c.ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pace.noteStart(e.turn, time.Now())
}

// takeRoom waits until few enough downloads are in flight.
func (c *pieceCache) takeRoom(ctx context.Context, bytes int64) (done func(), err error) {
	pieceBytes := c.store.opts.pieceBytes
	weight := min(max(bytes, pieceBytes/2), downloadPieces*pieceBytes)
	return func() { c.room.Release(weight) }, c.room.Acquire(ctx, weight)
}

// fetchPiece fills data with a piece, and checks it.
func (c *pieceCache) fetchPiece(ctx context.Context, w *wantedPiece, data []byte) error {
	if err := c.windows.read(ctx, c.bucket, w.place(), data); err != nil {
		return err
	}
	end, err := pastBatches(w.from, data)
	if err == nil && end == w.end {
		return nil
	}
	problem := fmt.Sprintf("the %d bytes from byte %d on are not the batches written", w.length, w.at)
	return &chain.DamageError{URL: c.bucket.URL(w.object.Key()), Problem: problem}
}
