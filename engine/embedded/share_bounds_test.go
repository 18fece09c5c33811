package embedded_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// openingFetch names so many partitions of a topic, and asks for no records.
func openingFetch(member string, topic [16]byte, partitions int32) *kmsg.ShareFetchRequest {
	named := kmsg.ShareFetchRequestTopic{TopicID: topic}
	for index := range partitions {
		named.Partitions = append(named.Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: index})
	}
	return &kmsg.ShareFetchRequest{Version: 2, GroupID: new("g"), MemberID: &member, Topics: []kmsg.ShareFetchRequestTopic{named}}
}

func TestASessionKeepsNoMemoryForForgottenPartitions(t *testing.T) {
	const sessions, partitions = 20, 20_000
	p := openQueue(t)
	a := p.join("a")
	before := liveBytes()
	for i := range sessions {
		req := openingFetch(fmt.Sprint(i), p.topicID, partitions)
		req.IsRenewAck = true
		p.must(a.call(req).(*kmsg.ShareFetchResponse).ErrorCode)
		forgotten := kmsg.ShareFetchRequestForgottenTopicsData{TopicID: p.topicID}
		for index := range int32(partitions) {
			forgotten.Partitions = append(forgotten.Partitions, index)
		}
		req.ShareSessionEpoch, req.Topics, req.ForgottenTopicsData = 1, nil, []kmsg.ShareFetchRequestForgottenTopicsData{forgotten}
		p.must(a.call(req).(*kmsg.ShareFetchResponse).ErrorCode)
	}
	if grown := liveBytes() - before; grown > 4<<20 {
		t.Fatalf("%d empty sessions hold %d bytes", sessions, grown)
	}
}

func TestASmallFetchReservesMemoryForItsWholeSession(t *testing.T) {
	const partitions = 1000
	p := openQueue(t)
	a := p.join("a")
	req := openingFetch("a", p.topicID, partitions)
	a.call(req)
	reserved := 0
	a.session = p.Open(engine.Peer{Reserve: func(bytes int, _ bool) bool {
		reserved = bytes
		return true
	}})
	defer a.session.Close()
	req.ShareSessionEpoch, req.Topics = 1, nil
	if size := len(a.call(req).AppendTo(nil)); size < partitions || reserved < size {
		t.Fatalf("%d bytes were reserved for a reply of %d", reserved, size)
	}
}

// Were some partitions entered, the others would later start at 0, as added ones do.
func TestAGroupEntersATopicWholeOrNotAtAll(t *testing.T) {
	const partitions = 100
	p := openShareProbe(t, disk.NewMem(), func(o *embedded.Options) { o.ShareMemory = 64 << 10 })
	p.ask(&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: partitions}}})
	req := openingFetch("a", p.topicID, partitions)
	req.MaxRecords, req.MaxBytes = 1, 1
	resp := p.join("a").call(req).(*kmsg.ShareFetchResponse)
	p.expect("progress", p.progress(), "none")
	p.expect("the first partition", resp.Topics[0].Partitions[0].ErrorCode, kerr.PolicyViolation.Code)
}

func TestEntriesThatNobodyWaitsForDoNotPileUp(t *testing.T) {
	const aborted = 3000
	mem := disk.NewMem()
	fs := &watchedDisk{FS: mem}
	p := openShareProbe(t, fs)
	p.configure("share.auto.offset.reset=earliest", "share.isolation.level=read_committed")
	a := p.join("a")
	a.takes(1, "")
	id := "x"
	producer := p.ask(&kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: 60_000}).(*kmsg.InitProducerIDResponse)
	for sequence := range int32(aborted) {
		p.writeAs(&id, kafkawire.Producer{ID: producer.ProducerID, Epoch: producer.ProducerEpoch, BaseSequence: sequence, Transactional: true}, 1)
	}
	p.ask(&kmsg.EndTxnRequest{Version: 5, TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch})

	// The fetch passes one aborted batch at a time, while the disk stands still.
	before := fs.written.Load()
	passed := make(chan struct{})
	mem.SetHook(func(op disk.Op, _ string) error {
		if op == disk.OpSync {
			<-passed
		}
		return nil
	})
	a.wait = 60_000
	acquired := a.acquire(1)
	close(passed)
	p.expect("the marker", acquired[0].FirstOffset, aborted)
	a.says(aborted, aborted, accept)
	if written := fs.written.Load() - before; written > 10*aborted {
		t.Fatalf("passing %d batches wrote %d bytes", aborted, written)
	}
	p.expect("after a kill", openShareProbe(t, mem.Kill()).progress(), "start 3001 lag 0")
}

// watchedDisk counts the bytes that are written, and its reads fail on demand.
type watchedDisk struct {
	disk.FS
	written atomic.Int64
	failing atomic.Bool
}

type watchedFile struct {
	disk.File
	fs *watchedDisk
}

func (d *watchedDisk) Open(name string, create bool) (disk.File, error) {
	f, err := d.FS.Open(name, create)
	if err != nil {
		return nil, err
	}
	return watchedFile{f, d}, nil
}

func (f watchedFile) WriteAt(p []byte, position int64) (int, error) {
	f.fs.written.Add(int64(len(p)))
	return f.File.WriteAt(p, position)
}

func (f watchedFile) ReadAt(p []byte, position int64) (int, error) {
	if f.fs.failing.Load() {
		return 0, errors.New("the disk does not answer")
	}
	return f.File.ReadAt(p, position)
}

func TestADeadLetterWaitsUntilItsRecordCanBeCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := disk.NewMem()
		fs := &watchedDisk{FS: mem}
		p := openShareProbe(t, fs)
		p.configure("share.auto.offset.reset=earliest", "errors.deadletterqueue.topic.name=dlq.t", "errors.deadletterqueue.copy.record.enable=true")
		p.create("dlq.t", "errors.deadletterqueue.group.enable=true")
		p.write(20_000) // So large a batch is read from its file.
		a := p.join("a")
		a.exact = true
		a.takes(1, "0-0:1")
		fs.failing.Store(true)
		a.says(0, 0, reject)
		synctest.Wait()

		p = openShareProbe(t, mem.Kill())
		p.join("a").acquire(1)
		synctest.Wait()
		letters := p.read("dlq.t")
		p.expect("letters", len(letters), 1)
		p.expect("the copy", string(letters[0].Value), "0")
	})
}
