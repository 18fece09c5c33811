package proxy

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

func startShareFake(t *testing.T) (*fake, backend) {
	t.Parallel()
	f := startFake(t, kfake.SleepOutOfOrder(), kfake.BrokerConfigs(map[string]string{
		"group.share.heartbeat.interval.ms": "100", "group.share.record.lock.duration.ms": "600000",
	}))
	return f, backend{Server: f.gateway(t), fake: true, moveLeaders: f.moveLeaders}
}

func TestShareGroups(t *testing.T) {
	f, b := startShareFake(t)
	testShareGroups(t, b, f.spreadTopic)
}

// stall holds up the next request of a kind at one broker, until resume is called.
func (f *fake) stall(t *testing.T, key kmsg.Key, node int32) (resume func()) {
	resumed := make(chan struct{})
	var used atomic.Bool
	f.ControlKey(int16(key), func(kmsg.Request) (kmsg.Response, error, bool) {
		if f.CurrentNode() == node && !used.Swap(true) {
			f.SleepControl(func() {
				select {
				case <-resumed:
				case <-t.Context().Done():
				}
			})
		}
		return nil, nil, false
	})
	return func() { close(resumed) }
}

func TestWhatASlowLeaderAcquiresIsDeliveredOrReleased(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		// next is what the client does once it has had its reply, while the poll is still out.
		next func(*worker)
		// kept says that the client is to get the records, and no other worker.
		kept bool
	}{
		"it fetches again": {kept: true, next: func(*worker) {}},
		"it goes":          {next: func(w *worker) { w.conn.Close() }},
		"it forgets the partition": {next: func(w *worker) {
			req := w.request(forever)
			req.ForgottenTopicsData = []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: w.topicID, Partitions: []int32{1}}}
			w.conn.Send(harness.KafkaFrame(req, 1))
		}},
		"it closes its session": {next: func(w *worker) {
			w.epoch = -1
			w.conn.Send(harness.KafkaFrame(w.acknowledgement(accept), 1))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f, b := startShareFake(t)
			q := newQueue(t, b, f.spreadTopic(t))
			w, other := q.join(), q.join()
			q.add(1, 1, 2)
			resume := f.stall(t, kmsg.ShareFetch, 1)
			jobs := w.fetch(w.request(forever))
			equal(t, "jobs while a leader hangs", jobs, []job{{2, 0, 1}})
			equal(t, "an acknowledgement meanwhile", w.acknowledge(w.acknowledgement(accept, jobs...)), map[int32]error{2: nil})
			test.next(w)
			resume()
			if test.kept {
				equal(t, "the late jobs", w.take(2), []job{{1, 0, 1}, {1, 1, 1}})
				return
			}
			time.Sleep(50 * time.Millisecond)
			equal(t, "the released jobs", other.take(2), []job{{1, 0, 2}, {1, 1, 2}})
		})
	}
}

// The first worker stops fetching, so its late job is released.
func TestALeaderThatStaysSlowIsWaitedFor(t *testing.T) {
	f, b := startShareFake(t)
	q := newQueue(t, b, f.spreadTopic(t))
	first, second := q.join(), q.join()
	var releases atomic.Int64
	watch(f, kmsg.ShareAcknowledge, func(*kmsg.ShareAcknowledgeRequest) { releases.Add(1) })
	q.add(1, 2, 2)
	resume := f.stall(t, kmsg.ShareFetch, 1)
	req := first.request(forever)
	req.MaxRecords = 1
	equal(t, "jobs while a leader hangs", first.fetch(req), []job{{2, 0, 1}})
	resume()
	harness.Eventually(t, "the late job's release", func() bool { return releases.Load() > 0 })
	harness.Eventually(t, "the log to say so", func() bool { return strings.Contains(b.Log(), "too late for their ShareFetch") })

	resume = f.stall(t, kmsg.ShareFetch, 1)
	equal(t, "jobs in the reply that keeps the client from hanging up", second.fetch(second.request(0)), nil)
	time.AfterFunc(100*time.Millisecond, resume)
	equal(t, "jobs in the next reply", second.fetch(second.request(forever)), []job{{1, 0, 2}})
}

func TestAShareSessionOutlivesABroker(t *testing.T) {
	f, b := startShareFake(t)
	q := newQueue(t, b, f.spreadTopic(t))
	w := q.join()
	q.add(0, 1, 2)
	jobs := w.take(3)
	q.add(0)
	f.ports[1].setUnplugged(true)
	outcomes := w.acknowledge(w.acknowledgement(accept, jobs...))
	equal(t, "the dead leader's error is retried", kerr.IsRetriable(outcomes[1]), true)
	equal(t, "the other leaders' errors", []error{outcomes[0], outcomes[2]}, []error{nil, nil})
	equal(t, "another leader's job", w.take(1), []job{{0, 1, 1}})

	refused := w.send(w.request(forever)).Topics[0].Partitions
	i := slices.IndexFunc(refused, func(p kmsg.ShareFetchResponseTopicPartition) bool { return p.Partition == 1 })
	equal[error](t, "a fetch from the dead leader", kerr.ErrorForCode(refused[i].ErrorCode), kerr.NotLeaderForPartition)
	equal(t, "the hint", refused[i].CurrentLeader.LeaderID, -1)
	f.ports[1].setUnplugged(false)
	equal(t, "the job that the leader took back", w.take(1), []job{{1, 0, 2}})
}

func TestAWorkerMovesBetweenGateways(t *testing.T) {
	f, b := startShareFake(t)
	q, second := newQueue(t, b, f.spreadTopic(t)), f.gateway(t)
	w := q.join()
	q.add(0, 1, 2)
	jobs := w.take(3)

	// The first gateway has not noticed yet that its client has gone.
	stale := *w
	w.conn, w.epoch = harness.Dial(t, second.Addr), 0
	equal(t, "jobs at the second gateway", w.fetch(w.request(0)), nil)
	equal(t, "a renewal there", w.acknowledge(w.acknowledgement(renew, jobs...)), allAcknowledged)
	equal(t, "another", w.acknowledge(w.acknowledgement(renew, jobs...)), allAcknowledged)
	equal(t, "and another", w.acknowledge(w.acknowledgement(renew, jobs...)), allAcknowledged)
	equal[error](t, "a fetch in the old session", kerr.ErrorForCode(stale.send(stale.request(forever)).ErrorCode), kerr.InvalidShareSessionEpoch)
	stale.conn.Close()
	equal(t, "jobs after the old session's end", w.fetch(w.request(100*time.Millisecond)), nil)
	equal(t, "accepting one", w.acknowledge(w.acknowledgement(accept, jobs[0])), map[int32]error{0: nil})

	check(t, second.Stop())
	equal(t, "jobs after a gateway has stopped", q.join().take(2), []job{{1, 0, 2}, {2, 0, 2}})
}

func TestIdleWorkersCostLittleAndLeaveNothing(t *testing.T) {
	f, b := startShareFake(t)
	q := newQueue(t, b, f.spreadTopic(t))
	var polls atomic.Int64
	watch(f, kmsg.ShareFetch, func(*kmsg.ShareFetchRequest) { polls.Add(1) })
	w := q.join()
	began := time.Now()
	equal(t, "jobs", w.fetch(w.request(time.Second)), nil)
	equal(t, "the fetch has waited", time.Since(began) >= time.Second, true)
	equal(t, "each leader had at most eight polls", polls.Load() <= 3*8, true)

	var code int16
	for opened := 1; code == 0; opened++ {
		w.member, w.epoch = unique("member"), 0
		code = w.send(w.request(0)).ErrorCode
		equal(t, "the session is refused", code != 0, opened == 64)
	}
	equal[error](t, "one session too many", kerr.ErrorForCode(code), kerr.ShareSessionLimitReached)
	connections := func() float64 { return metric(t, b.Server, "sluice_upstream_connections") }
	equal(t, "each session has a connection to each leader", connections() >= 3*64, true)
	w.conn.Close()
	harness.Eventually(t, "the connections to close", func() bool { return connections() < 30 })
}

func TestShareGroupsAreOfferedOnlyIfTheyAreOn(t *testing.T) {
	f, b := startShareFake(t)
	equal(t, "what is offered at first", offeredForShareGroups(t, b.Addr), 8)
	update := &kmsg.UpdateFeaturesRequest{Version: 1, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "share.version", UpgradeType: 2}}}
	for _, addr := range f.ListenAddrs() { // Only the controller takes it.
		harness.Dial(t, addr).Kafka(update)
	}
	equal(t, "what the cluster lists with the feature off", offeredForShareGroups(t, f.ListenAddrs()[0]), 8)
	equal(t, "what is offered then", offeredForShareGroups(t, f.gateway(t).Addr), 0)
}

// offeredForShareGroups counts the seven APIs and the feature.
func offeredForShareGroups(t *testing.T, addr string) (count int) {
	resp := harness.Dial(t, addr).Kafka(&kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "a", ClientSoftwareVersion: "1"}).(*kmsg.ApiVersionsResponse)
	for _, k := range resp.ApiKeys {
		if slices.Contains([]int16{76, 77, 78, 79, 90, 91, 92}, k.ApiKey) {
			count++
		}
	}
	if slices.ContainsFunc(resp.SupportedFeatures, func(f kmsg.ApiVersionsResponseSupportedFeature) bool { return f.Name == "share.version" }) {
		count++
	}
	return count
}
