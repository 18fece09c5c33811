package main

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/store/disk"
)

// median repeats an action for half the run's duration.
func (r *run) median(subject, metric string, action func() error) error {
	var times []time.Duration
	for end := time.Now().Add(r.duration / 2); time.Now().Before(end); {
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

// machine measures what no server can beat.
func (r *run) machine() error { return errors.Join(r.rawDisk(), r.rawLoopback()) }

// rawDisk writes and syncs as many files at once as the bulk workload has partitions.
func (r *run) rawDisk() error {
	dir, err := disk.OpenDir(filepath.Join(r.dir, "raw"))
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir.Path("."))
	defer dir.Close()
	files, data := make([]disk.File, bulkPartitions), make([]byte, 1<<20)
	rand.Read(data)
	for i := range files {
		if files[i], err = dir.Open(strconv.Itoa(i), true); err != nil {
			return err
		}
		defer files[i].Close()
	}
	writeAndSync := func(f disk.File, data []byte, position int64) error {
		_, err := f.WriteAt(data, position)
		return errors.Join(err, f.Sync())
	}
	if err := touchMemory(r.gibibytes(4.5)); err != nil {
		return err
	}
	_, err = r.transfer(server{name: machine, pid: os.Getpid()}, "disk", func() (int64, error) {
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
	if err != nil {
		return err
	}
	// Over small blocks already written, which is the quickest that a sync gets.
	f, err := dir.Open("small", true)
	if err != nil {
		return err
	}
	defer f.Close()
	return r.median(machine, "sync µs", func() error { return writeAndSync(f, data[:4096], 0) })
}

func (r *run) rawLoopback() error {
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
		for buf := make([]byte, 1<<20); ; {
			n, err := far.Read(buf)
			if err == nil && buf[n-1] == 1 {
				_, err = far.Write(buf[:1])
			}
			if err != nil {
				return
			}
		}
	}()
	data := append(make([]byte, 64<<20), 1)
	exchange := func(bytes int) error {
		if _, err := near.Write(data[len(data)-bytes:]); err != nil {
			return err
		}
		_, err := io.ReadFull(near, make([]byte, 1))
		return err
	}
	_, err = r.transfer(server{name: machine, pid: os.Getpid()}, "loopback", func() (sent int64, err error) {
		for ; sent < r.gibibytes(2) && err == nil; sent += int64(len(data)) {
			err = exchange(len(data))
		}
		return sent, err
	})
	return errors.Join(err, r.median(machine, "round trip µs", func() error { return exchange(valueBytes) }))
}
