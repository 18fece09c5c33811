package rollback

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"slices"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/store/disk"
)

// The copy is a row of Kafka batches, whose records are the state's keys and values.
// It starts with the whole state, and has one more batch for each change.
const (
	copyName = "state.copy"
	copyTemp = "state.tmp"

	// batchBytes is where the whole state starts another batch.
	batchBytes = 1 << 20
	// The copy is written anew once it has doubled, and has grown by minGrowthBytes.
	minGrowthBytes = 1 << 20
)

// KeepCopy has every change to the state copied to the data directory before it is
// acknowledged. A copy that cannot be written is removed, since an old one would
// mislead a repair, and the next change tries again.
func KeepCopy(files disk.FS, s *state.Store, logger *slog.Logger) error {
	c, started := &copier{files: files, state: s}, false
	return s.Watch("", func(changes []state.Entry) error {
		write := c.add
		if !started {
			write, started = c.start, true
		}
		if err := write(changes); err != nil {
			logger.Warn("users, ACLs, quotas and schemas have no second copy until their next change", "error", errors.Join(err, c.remove()))
		}
		return nil
	})
}

type copier struct {
	files disk.FS
	state *state.Store
	// size is 0 while there is no file. wholeSize is what the state alone took at last.
	size, wholeSize int64
}

// start keeps a file that holds exactly these entries.
func (c *copier) start(all []state.Entry) error {
	same := map[string]bool{}
	size, err := readCopy(c.files, func(e state.Entry) {
		if e.Value == nil {
			delete(same, e.Key)
		} else {
			same[e.Key] = bytes.Equal(e.Value, c.state.Get(e.Key))
		}
	})
	switch {
	case len(all) == 0:
		return c.remove()
	case err != nil || len(same) != len(all) || slices.ContainsFunc(all, func(e state.Entry) bool { return !same[e.Key] }):
		return c.rewrite(all)
	}
	c.size = size
	for _, e := range all {
		c.wholeSize += int64(kafkawire.BatchSize(recordOf(e)))
	}
	return nil
}

func (c *copier) add(changes []state.Entry) error {
	if c.size == 0 || c.size > 2*c.wholeSize+minGrowthBytes {
		return c.rewrite(c.state.List(""))
	}
	f, err := c.files.Open(copyName, false)
	if errors.Is(err, fs.ErrNotExist) {
		return c.rewrite(c.state.List(""))
	} else if err != nil {
		return err
	}
	n, err := f.WriteAt(batchOf(changes), c.size)
	c.size += int64(n)
	return cmp.Or(err, f.Sync(), f.Close())
}

func (c *copier) rewrite(all []state.Entry) (err error) {
	c.size, err = writeCopy(c.files, all)
	c.wholeSize = c.size
	return err
}

func (c *copier) remove() error {
	c.size = 0
	if err := c.files.Remove(copyName); err == nil {
		return c.files.SyncDir(".")
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func recordOf(e state.Entry) kafkawire.Record {
	return kafkawire.Record{Key: []byte(e.Key), Value: e.Value}
}

func batchOf(entries []state.Entry) kafkawire.Batch {
	records := make([]kafkawire.Record, len(entries))
	for i, e := range entries {
		records[i] = recordOf(e)
	}
	return kafkawire.BuildBatch(nil, kafkawire.NoProducer, records...)
}

// writeCopy replaces the file, and returns its size.
func writeCopy(files disk.FS, all []state.Entry) (size int64, err error) {
	f, err := files.Open(copyTemp, true)
	if err != nil {
		return 0, err
	}
	for len(all) > 0 && err == nil {
		count := 0
		for bytes := 0; count < len(all) && bytes < batchBytes; count++ {
			bytes += len(all[count].Key) + len(all[count].Value)
		}
		var n int
		n, err = f.WriteAt(batchOf(all[:count]), size)
		size, all = size+int64(n), all[count:]
	}
	if err := cmp.Or(err, f.Truncate(size), f.Sync(), f.Close()); err != nil {
		return 0, errors.Join(err, files.Remove(copyTemp))
	}
	if err := files.Rename(copyTemp, copyName); err != nil {
		return 0, err
	}
	return size, files.SyncDir(".")
}

var errBrokenCopy = errors.New(copyName + " is damaged")

// readCopy shows visit the changes in order, and returns the file's size.
func readCopy(files disk.FS, visit func(state.Entry)) (size int64, err error) {
	f, err := files.Open(copyName, false)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	in := bufio.NewReader(io.NewSectionReader(f, 0, math.MaxInt64))
	for {
		header, err := in.Peek(kafkawire.BatchHeaderBytes)
		if len(header) == 0 && size > 0 && errors.Is(err, io.EOF) {
			return size, nil
		}
		if err != nil {
			return 0, errBrokenCopy
		}
		n := kafkawire.Batch(header).Size()
		if n < len(header) || n > store.MaxBatchBytes {
			return 0, errBrokenCopy
		}
		b := make(kafkawire.Batch, n)
		if _, err := io.ReadFull(in, b); err != nil || b.CheckCRC() != nil {
			return 0, errBrokenCopy
		}
		for r, err := range b.Records(0) {
			if err != nil {
				return 0, errBrokenCopy
			}
			visit(state.Entry{Key: string(r.Key), Value: r.Value})
		}
		size += int64(n)
	}
}
