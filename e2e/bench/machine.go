package main

import (
	"crypto/rand"
	"crypto/tls"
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

// timeEach repeats an action, with a pause before each, for that long. It sorts the times.
func timeEach(length, pause time.Duration, action func() error) ([]time.Duration, error) {
	var times []time.Duration
	for end := time.Now().Add(max(length, 100*pause)); time.Now().Before(end); {
		time.Sleep(pause)
		began := time.Now()
		err := action()
		times = append(times, time.Since(began))
		if err != nil {
			return times, err
		}
	}
	slices.Sort(times)
	return times, nil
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
func (r *run) rawDisk(metric string) error {
	data := makeBatch(bulkRecords, kafkawire.Uncompressed)
	return r.withFiles(bulkPartitions, func(files []disk.File) error {
		_, err := r.transfer(server{name: diskLimit, pid: os.Getpid()}, metric, func() (int64, error) {
			var group errgroup.Group
			for _, f := range files {
				group.Go(func() (err error) {
					for position := int64(0); position < r.gibibytes(bulkGiB)/bulkPartitions && err == nil; position += int64(len(data)) {
						err = writeAndSync(f, data, position)
					}
					return err
				})
			}
			return r.gibibytes(bulkGiB), group.Wait()
		})
		return err
	})
}

// syncsPerSecond adds that many bytes to a file for each sync.
func (r *run) syncsPerSecond(bytes int) (rate float64, err error) {
	data := make([]byte, bytes)
	rand.Read(data)
	err = r.withFiles(1, func(files []disk.File) error {
		began, size := time.Now(), int64(0)
		times, err := timeEach(r.duration/4, 0, func() error {
			size += int64(bytes)
			return writeAndSync(files[0], data, size-int64(bytes))
		})
		rate = float64(len(times)) / time.Since(began).Seconds()
		return err
	})
	return rate, err
}

// floorTimes measures the least that a durable write takes: a round trip, and a sync of one small block.
func (r *run) floorTimes(length, pause time.Duration) (times []time.Duration, err error) {
	block := makeBatch(4, kafkawire.Uncompressed)[:4096]
	err = r.withFiles(1, func(files []disk.File) error {
		return withLoopback(nil, nil, func(exchange func(int) error) (err error) {
			times, err = timeEach(length, pause, func() error { return errors.Join(exchange(valueBytes), writeAndSync(files[0], block, 0)) })
			return err
		})
	})
	return times, err
}

const loopbackBytes = 64 << 20

// withLoopback lends a function that sends up to loopbackBytes and waits for a one-byte answer.
// The configs are nil for a plain connection.
func withLoopback(serverTLS, clientTLS *tls.Config, use func(exchange func(bytes int) error) error) error {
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
	if serverTLS != nil {
		near, far = tls.Client(near, clientTLS), tls.Server(far, serverTLS)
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

func (r *run) rawLoopback(metric string, serverTLS, clientTLS *tls.Config) error {
	return withLoopback(serverTLS, clientTLS, func(exchange func(int) error) error {
		_, err := r.transfer(server{name: loopbackLimit, pid: os.Getpid()}, metric, func() (sent int64, err error) {
			for ; sent < r.gibibytes(1) && err == nil; sent += loopbackBytes {
				err = exchange(loopbackBytes)
			}
			return sent, err
		})
		return err
	})
}
