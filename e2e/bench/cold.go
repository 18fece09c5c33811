package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/kafkawire"
)

// coldReads has franz-go read a backlog after a restart, with none of it in the page cache.
func (r *run) coldReads(p *pair) error {
	const metric = "cold"
	var turns []turn
	var topics []*topic
	for _, n := range []*node{p.ours, p.peer} {
		t, err := r.createTopic(n.server, bulkPartitions)
		if err != nil {
			return err
		}
		// Batches of the size that Kafka's producer makes by default.
		l := load{topic: t, acks: 1, connections: bulkPartitions, inFlight: 5, batch: makeBatch(queueBatchRecords, kafkawire.Uncompressed)}
		l.requests = max(int(r.gibibytes(bulkGiB))/bulkPartitions/len(l.batch), 1)
		batches, err := l.write()
		if err != nil {
			return err
		}
		t.freeBefore = 0
		topics = append(topics, t)
		turns = append(turns, turn{measure: func() error {
			if err := errors.Join(n.stop(r.ctx), n.start(r.ctx), r.awaitTopic(t), evict(n.dataDir)); err != nil {
				return err
			}
			_, err := r.transfer(n.server, metric, func() (int64, error) {
				return batches * int64(len(l.batch)), kgoConsume(r.ctx, t, int(batches*queueBatchRecords))
			})
			return err
		}})
	}
	bare := func() error {
		if err := evict(p.ours.dataDir); err != nil {
			return err
		}
		_, err := r.transfer(server{name: diskLimit, pid: os.Getpid()}, metric, func() (int64, error) { return readFiles(p.ours.dataDir) })
		return err
	}
	if err := errors.Join(r.warmMemory(2*bulkGiB), r.alternate(r.withLimits(turns, bare))); err != nil {
		return err
	}
	return errors.Join(r.finish(topics[0]), r.finish(topics[1]))
}

// eachFile works on a directory's files, as many at a time as a bulk topic has partitions.
func eachFile(dir string, use func(*os.File) error) error {
	var group errgroup.Group
	group.SetLimit(bulkPartitions)
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return ignoreMissing(err)
		}
		group.Go(func() error {
			f, err := os.Open(path)
			if err != nil {
				return ignoreMissing(err)
			}
			defer f.Close()
			return use(f)
		})
		return nil
	})
	return errors.Join(err, group.Wait())
}

// ignoreMissing allows for a running server, which removes files as it goes.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// evict takes a directory's files out of the page cache.
func evict(dir string) error {
	syscall.Sync() // Dirty pages would stay.
	return eachFile(dir, func(f *os.File) error { return unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) })
}

func readFiles(dir string) (int64, error) {
	var total atomic.Int64
	err := eachFile(dir, func(f *os.File) error {
		for buffer := make([]byte, 1<<20); ; {
			n, err := f.Read(buffer)
			total.Add(int64(n))
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
		}
	})
	return total.Load(), err
}
