package embedded_test

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/store/disk"
)

func openQueue(t *testing.T, configs ...string) shareProbe {
	p := openShareProbe(t, disk.NewMem())
	p.configure(append(configs, "share.auto.offset.reset=earliest")...)
	return p
}

func TestWorkersShareAPartition(t *testing.T) { synctest.Test(t, workersShareAPartition) }

func workersShareAPartition(t *testing.T) {
	p := openQueue(t)
	p.write(4)
	p.write(4)
	a, b := p.join("a"), p.join("b")
	b.exact = true
	a.takes(2, "0-3:1")
	b.takes(2, "4-5:1")
	p.expect("acknowledging another's records", b.acknowledge(3, 4, accept), kerr.InvalidRecordState.Code)
	p.expect("acknowledging without end", b.acknowledge(4, math.MaxInt64, accept), kerr.InvalidRequest.Code)
	a.says(0, 3, accept, release, reject, accept)
	p.expect("progress", p.progress(), "start 1 lag 5")
	b.takes(2, "1-1:2 6-6:1")
	b.session.Close()
	synctest.Wait()
	a.takes(1, "1-1:3")
	a.takes(10, "4-6:2 7-7:1")
	a.says(4, 7, accept)
	a.says(1, 1, accept)
	p.expect("progress", p.progress(), "start 8 lag 0")
}

func TestLocksRunOutUnlessRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := openQueue(t, "share.delivery.count.limit=2")
		p.write(2)
		a, b := p.join("a"), p.join("b")
		a.takes(2, "0-1:1")
		began := time.Now()
		time.Sleep(20 * time.Second)
		a.says(0, 0, renew)
		b.wait = 60_000
		b.takes(2, "1-1:2")
		p.expect("the wait for the first lock", time.Since(began), 30*time.Second)
		b.takes(2, "0-0:2")
		p.expect("the wait for the renewed lock", time.Since(began), 50*time.Second)
		b.takes(2, "")
		p.expect("after the last deliveries", p.progress(), "start 2 lag 0")
	})
}

func TestARecordThatKeepsFailingGoesOutAlone(t *testing.T) {
	p := openQueue(t)
	p.write(16)
	a := p.join("a")
	for _, step := range []struct {
		last       int64
		deliveries int
	}{{15, 1}, {15, 2}, {15, 3}, {7, 4}, {0, 5}} {
		a.takes(100, fmt.Sprintf("0-%d:%d", step.last, step.deliveries))
		a.says(0, step.last, release)
	}
	p.expect("progress", p.progress(), "start 1 lag 15")
}

func TestAnUnfinishedRecordHoldsBackThoseFarAhead(t *testing.T) {
	p := openQueue(t, "share.partition.max.record.locks=100")
	for range 3 {
		p.write(50)
	}
	a := p.join("a")
	a.takes(500, "0-99:1")
	a.says(1, 99, accept)
	a.takes(500, "")
	a.says(0, 0, accept)
	a.takes(500, "100-149:1")
}

func TestAFetchDoesNotWaitLongForItsOwnMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := openQueue(t, "share.partition.max.record.locks=100")
		for range 3 {
			p.write(50)
		}
		a, b := p.join("a"), p.join("b")
		a.takes(50, "0-49:1")
		b.takes(50, "50-99:1")
		a.wait, b.wait = 500, 500
		waited := func(w *worker) time.Duration {
			began := time.Now()
			w.takes(50, "")
			return time.Since(began)
		}
		p.expect("the wait of the oldest record's holder", waited(a), time.Millisecond)
		p.expect("the wait of another member", waited(b), 500*time.Millisecond)
		time.Sleep(2 * time.Second)
		p.expect("the wait of a slow holder", waited(a), 500*time.Millisecond)
	})
}

func TestAbortedAndDeletedRecordsArePassed(t *testing.T) {
	p := openQueue(t, "share.isolation.level=read_committed", "share.partition.max.record.locks=100")
	p.write(2)
	p.transact(300, false)
	p.transact(2, true)
	a := p.join("a")
	a.takes(2, "0-1:1")
	a.takes(10, "302-305:1")
	a.says(302, 305, 0, accept, release, 0)
	a.says(0, 1, release)
	p.ask(&kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 304}}}}})
	a.takes(10, "304-304:2")
	p.expect("progress", p.progress(), "start 304 lag 1")
}

func TestDeadLettersNameTheirRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := openQueue(t, "share.delivery.count.limit=2", "errors.deadletterqueue.topic.name=dlq.t", "errors.deadletterqueue.copy.record.enable=true")
		p.write(3)
		a := p.join("a")
		a.takes(3, "0-2:1")
		a.says(0, 0, reject)
		synctest.Wait()
		p.expect("without the topic", p.progress(), "start 1 lag 2")
		p.create("dlq.t", "errors.deadletterqueue.group.enable=true")
		a.says(1, 2, release, reject)
		a.takes(3, "1-1:2")
		a.says(1, 1, release)
		synctest.Wait()
		var letters []string
		for _, r := range p.read("dlq.t") {
			letter := string(r.Value)
			for _, h := range r.Headers {
				letter += "," + string(h.Value)
			}
			letters = append(letters, letter)
		}
		p.expect("letters", letters, []string{"2,t,0,2,g,1,Offset rejected by client.", "1,t,0,1,g,2,Offset delivery count exceeded the threshold."})
		p.expect("progress", p.progress(), "start 3 lag 0")
	})
}

func TestOffsetsChangeOnlyInAnIdleGroupAndGoWithIt(t *testing.T) {
	mem := disk.NewMem()
	p := openShareProbe(t, mem)
	p.write(5)
	a := p.join("a")
	p.expect("before the first fetch", p.progress(), "start -1 lag -1")
	a.takes(5, "")
	reset := func() int16 {
		return p.ask(&kmsg.AlterShareGroupOffsetsRequest{GroupID: "g", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
			Topic: "t", Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: 2}},
		}}}).(*kmsg.AlterShareGroupOffsetsResponse).ErrorCode
	}
	p.expect("a reset with a member", reset(), kerr.NonEmptyGroup.Code)
	p.must(a.heartbeat(-1))
	p.must(reset())
	a.takes(5, "2-4:1")
	p.expect("after a kill", openShareProbe(t, mem.Kill()).progress(), "start 2 lag 3")
	p.ask(&kmsg.DeleteGroupsRequest{Groups: []string{"g"}})
	p.expect("after the group's deletion", p.progress(), "none")
	p.must(reset())
	p.ask(&kmsg.DeleteTopicsRequest{Version: 4, TopicNames: []string{"t"}})
	for _, l := range p.Limits() {
		if l.Key == "limits.share_memory" {
			a.session.Close()
			p.expect("memory after the topic's deletion", l.Used(), 0)
		}
	}
}

func TestDeliveryGoesOnWhenMemoryIsShort(t *testing.T) {
	p := openShareProbe(t, disk.NewMem(), func(o *embedded.Options) { o.ShareMemory = 1 << 20 })
	p.configure("share.auto.offset.reset=earliest")
	p.write(20_000)
	a := p.join("a")
	a.takes(1, "0-255:1")
	a.says(0, 255, accept)
	for i := 0; ; i++ {
		resp := a.call(&kmsg.ShareFetchRequest{Version: 2, GroupID: new("g"), MemberID: new(fmt.Sprint(i))}).(*kmsg.ShareFetchResponse)
		a.epoch--
		if resp.ErrorCode != 0 {
			p.expect("a session past the limit", resp.ErrorCode, kerr.ShareSessionLimitReached.Code)
			break
		}
	}
	a.takes(100, "256-263:1")
}

func TestAWorkerThatHungUpUsesNoDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := openQueue(t)
		a, b := p.join("a"), p.join("b")
		hungUp := make(chan struct{})
		a.session, a.wait = p.Open(engine.Peer{InputEnded: func() <-chan struct{} { return hungUp }}), 60_000
		defer a.session.Close()
		began := time.Now()
		time.AfterFunc(time.Second, func() { close(hungUp) })
		a.takes(1, "")
		p.expect("the wait", time.Since(began), time.Second)
		p.write(1)
		a.takes(1, "")
		b.takes(1, "0-0:1")
	})
}
