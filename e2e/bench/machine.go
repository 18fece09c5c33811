package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

// median repeats an action for a quarter of the run's duration.
func (r *run) median(subject, metric string, action func() error) error {
	var times []time.Duration
	for end := time.Now().Add(r.duration / 4); time.Now().Before(end); {
		began := time.Now()
		if err := action(); err != nil {
			return err
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	r.record(subject, metric, percentile(times, 50).Seconds()*1e6)
	return nil
}

// machine measures the rates that no server can beat.
func (r *run) machine() error {
	return repeat(func() error { return errors.Join(r.rawDisk(), r.rawLoopback()) })
}

// withFiles lends that many new files.
func (r *run) withFiles(count int, use func([]disk.File) error) error {
	dir, err := disk.OpenDir(filepath.Join(r.dir, "raw"))
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir.Path("."))
	defer dir.Close()
	files := make([]disk.File, count)
	for i := range files {
		if files[i], err = dir.Open(strconv.Itoa(i), true); err != nil {
			return err
		}
		defer files[i].Close()
	}
	return use(files)
}

func writeAndSync(f disk.File, data []byte, position int64) error {
	_, err := f.WriteAt(data, position)
	return errors.Join(err, f.Sync())
}

// rawDisk writes and syncs the bulk workload's batches, to a file for each partition.
func (r *run) rawDisk() error {
	data := makeBatch(bulkRecords, kafkawire.Uncompressed)
	if err := r.warmMemory(4); err != nil {
		return err
	}
	return r.withFiles(bulkPartitions, func(files []disk.File) error {
		_, err := r.transfer(server{name: machine, pid: os.Getpid()}, "disk", func() (int64, error) {
			var group errgroup.Group
			for _, f := range files {
				group.Go(func() (err error) {
					for position := int64(0); position < r.gibibytes(4)/bulkPartitions && err == nil; position += int64(len(data)) {
						err = writeAndSync(f, data, position)
					}
					return err
				})
			}
			return r.gibibytes(4), group.Wait()
		})
		return err
	})
}

// rawSync overwrites one small block, which is the quickest that a sync gets.
func (r *run) rawSync() error {
	block := makeBatch(4, kafkawire.Uncompressed)[:4096]
	return r.withFiles(1, func(files []disk.File) error {
		return r.median(machine, "sync µs", func() error { return writeAndSync(files[0], block, 0) })
	})
}

const loopbackBytes = 64 << 20

// withLoopback lends a function that sends up to loopbackBytes and waits for a one-byte answer.
func withLoopback(use func(exchange func(bytes int) error) error) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer l.Close()
	near, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		return err
	}
	defer near.Close()
	far, err := l.Accept()
	if err != nil {
		return err
	}
	go func() { // It answers each read that ends in a 1.
		defer far.Close()
		buf := make([]byte, 1<<20)
		for {
			n, err := far.Read(buf)
			if err == nil && buf[n-1] == 1 {
				_, err = far.Write(buf[:1])
			}
			if err != nil {
				return
			}
		}
	}()
	data := append(make([]byte, loopbackBytes), 1)
	return use(func(bytes int) error {
		if _, err := near.Write(data[len(data)-bytes:]); err != nil {
			return err
		}
		_, err := io.ReadFull(near, make([]byte, 1))
		return err
	})
}

func (r *run) rawLoopback() error {
	return withLoopback(func(exchange func(int) error) error {
		_, err := r.transfer(server{name: machine, pid: os.Getpid()}, "loopback", func() (sent int64, err error) {
			for ; sent < r.gibibytes(2) && err == nil; sent += loopbackBytes {
				err = exchange(loopbackBytes)
			}
			return sent, err
		})
		return err
	})
}

func (r *run) rawRoundTrip() error {
	return withLoopback(func(exchange func(int) error) error {
		return r.median(machine, "round trip µs", func() error { return exchange(valueBytes) })
	})
}
