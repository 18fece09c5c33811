package main

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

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

func (r *run) rawDisk() error {
	dir, err := disk.OpenDir(r.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	f, err := dir.Open("raw", true)
	if err != nil {
		return err
	}
	defer os.Remove(dir.Path("raw"))
	defer f.Close()
	position, data := int64(0), make([]byte, bulkPartitions<<20)
	rand.Read(data)
	writeAndSync := func(data []byte) error {
		_, err := f.WriteAt(data, position)
		position += int64(len(data))
		return errors.Join(err, f.Sync())
	}
	_, err = r.transfer(server{name: machine, pid: os.Getpid()}, "disk", func() (_ int64, err error) {
		for position < r.gibibytes(2) && err == nil {
			err = writeAndSync(data)
		}
		return position, err
	})
	if position = 0; err != nil {
		return err
	}
	// Over blocks already written, which is the quickest that a sync gets.
	return r.median(machine, "sync µs", func() error { return writeAndSync(data[:4096]) })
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
