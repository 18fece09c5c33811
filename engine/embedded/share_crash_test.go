package embedded_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/store/disk"
)

// TestShareGroupsThroughPowerCuts has workers do random things, and cuts the power now and then.
// No record is held twice, none that was finished returns, and in the end all have been delivered.
func TestShareGroupsThroughPowerCuts(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { workThroughPowerCuts(t, seed) })
		})
	}
}

func workThroughPowerCuts(t *testing.T, seed uint64) {
	rng, mem := rand.New(rand.NewPCG(seed, 0)), disk.NewMem()
	var p shareProbe
	var workers []*worker
	var holders map[int64]*worker
	finished, written := map[int64]bool{}, int64(0)
	start := func() {
		p = openShareProbe(t, mem)
		workers, holders = []*worker{p.join("a"), p.join("b"), p.join("c")}, map[int64]*worker{}
		workers[0].exact = true
	}
	take := func(w *worker) (count int) {
		for _, a := range w.acquire(1 + rng.Int32N(60)) {
			for offset := a.FirstOffset; offset <= a.LastOffset; offset++ {
				if finished[offset] || holders[offset] != nil || offset >= written {
					t.Fatalf("%s was given offset %d, which is finished (%v), held or unwritten", w.id, offset, finished[offset])
				}
				holders[offset] = w
				count++
			}
		}
		return count
	}
	releases := map[int64]int{}
	settle := func(w *worker, keepOneIn int) {
		for offset := range written {
			if holders[offset] != w || rng.IntN(keepOneIn) == 1 {
				continue
			}
			verdict := int8(accept + rng.IntN(3))
			if verdict == release && releases[offset] == 3 {
				verdict = accept
			}
			w.says(offset, offset, verdict)
			delete(holders, offset)
			finished[offset] = verdict != release
			releases[offset]++
		}
	}

	start()
	p.configure("share.partition.max.record.locks=100")
	take(workers[0]) // The group starts at the end, which is 0 now.
	for range 60 {
		switch w := workers[rng.IntN(len(workers))]; rng.IntN(12) {
		case 0:
			mem = mem.CutPower(rng)
			start()
		case 1, 2, 3:
			count := 1 + rng.IntN(30)
			p.write(count)
			written += int64(count)
		case 4, 5, 6, 7:
			take(w)
		default:
			settle(w, 4)
		}
	}
	for _, w := range workers {
		settle(w, 1)
	}
	for take(workers[1]) > 0 {
		settle(workers[1], 1)
	}
	for offset := range written {
		if !finished[offset] {
			t.Fatalf("offset %d was skipped", offset)
		}
	}
	p.expect("progress", p.progress(), fmt.Sprintf("start %d lag 0", written))
}

func TestNoAcknowledgementSucceedsOnAFullDisk(t *testing.T) {
	mem := disk.NewMem()
	p := openShareProbe(t, mem)
	p.configure("share.auto.offset.reset=earliest")
	p.write(30_000)
	a := p.join("a")
	a.takes(1, "0-29999:1")
	mem.SetCapacity(mem.Used())
	// Every other record is finished, so that each entry is larger than the last.
	offset := int64(0)
	for a.acknowledge(offset, offset, accept) == 0 {
		offset += 2
	}
	p.expect("the first record, once more", a.acknowledge(0, 0, accept), kerr.KafkaStorageError.Code)
	after := mem.Kill()
	after.SetCapacity(1 << 40)
	p.expect("after a kill", openShareProbe(t, after).progress(), fmt.Sprintf("start 1 lag %d", 30_000-offset/2))
}

func TestNoFetchSucceedsBeforeItsStartIsStored(t *testing.T) {
	mem := disk.NewMem()
	p := openShareProbe(t, mem)
	a := p.join("a")
	p.write(1)
	mem.SetHook(func(op disk.Op, _ string) error {
		if op == disk.OpSync {
			return errors.New("broken disk")
		}
		return nil
	})
	resp := a.call(&kmsg.ShareFetchRequest{
		Version: 2, GroupID: new("g"), MemberID: &a.id, MaxBytes: 1 << 20, MaxRecords: 1,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: p.topicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	}).(*kmsg.ShareFetchResponse)
	p.expect("the first fetch", resp.Topics[0].Partitions[0].ErrorCode, kerr.KafkaStorageError.Code)
}
