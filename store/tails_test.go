package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

// With few logs each keeps its buffer from run to run, and with many they cannot.
func TestTailsReachTheirFilesInWholeRuns(t *testing.T) {
	for _, count := range []int{1, 12} {
		mem, rng := disk.NewMem(), rand.New(rand.NewPCG(1, 0))
		s := openStepped(t, mem, Options{TailBytes: 2 << 20})
		written := make([][]kafkawire.Batch, count)
		var logs []*Log
		for i := range count {
			logs = append(logs, s.createLog(fmt.Sprint("t", i)))
		}
		for n := range 60 * count {
			i, b := n%count, plainBatch(rng.IntN(20<<10))
			s.add(logs[i], b)
			written[i] = append(written[i], b)
			if seg := logs[i].active(); seg.flushed() != seg.size/(128<<10)*(128<<10) {
				t.Fatalf("of %d bytes, the file has %d", seg.size, seg.flushed())
			}
		}
		var held int64
		for i, l := range logs {
			held += int64(cap(l.active().tail))
			read, err := readAll(l)
			if err != nil || !slices.EqualFunc(read, written[i], func(a, b kafkawire.Batch) bool { return bytes.Equal(a, b) }) {
				t.Fatalf("log %d of %d reads differently: %v", i, count, err)
			}
		}
		if counted := s.tailBytes.Load(); counted != held {
			t.Fatalf("the tails hold %d bytes, and %d are counted", held, counted)
		}
		s.close()
	}
}
