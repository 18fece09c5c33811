//go:build interop

package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareGroupHeartbeat(t *testing.T) {
	compareVersions(t, kmsg.ShareGroupHeartbeat, func(c *Conversation, _ int16) {
		jobs, chores := createTopic(c, "jobs", 1), createTopic(c, "chores", 3)
		introduce(c, jobs, chores)
		group := shareGroup(c, "group", "share.heartbeat.interval.ms=7000")
		a, b := newWorker(c, group, "a", jobs), newWorker(c, group, "b", jobs)
		a.join()
		// step notes how far a heartbeat moves the epoch.
		step := func(w *worker, req *kmsg.ShareGroupHeartbeatRequest) {
			before := a.epoch
			w.heartbeat(req)
			c.Note("%+d", w.epoch-before)
		}
		step(a, a.fullRequest())
		step(a, a.heartbeatRequest())
		step(b, b.fullRequest())
		describeShareGroup(c, group)
		step(a, a.heartbeatRequest())

		// The previous epoch passes, as after a lost reply.
		for _, shift := range []int32{-1, 1, 100} {
			req := a.heartbeatRequest()
			req.MemberEpoch += shift
			step(a, req)
		}
		again := a.fullRequest()
		again.MemberEpoch = 0
		step(a, again)
		moved := b.heartbeatRequest()
		moved.RackID = new("rack")
		step(b, moved)

		b.topics = []topic{chores}
		b.join()
		b.heartbeat(b.fullRequest())
		a.heartbeat(a.heartbeatRequest())
		describeShareGroup(c, group)
		b.topics = nil
		step(b, b.fullRequest())
		stale := b.heartbeatRequest()
		b.leave()
		b.leave()
		b.heartbeat(stale)
		step(a, a.heartbeatRequest())
		describeShareGroup(c, group)
		a.leave()
		describeShareGroup(c, group)
		a.heartbeat(a.fullRequest())
	})
}

func TestInvalidShareGroupHeartbeats(t *testing.T) {
	type request = kmsg.ShareGroupHeartbeatRequest
	compare(t, func(c *Conversation) {
		w := newWorker(c, shareGroup(c, "group"), "w", createTopic(c, "jobs", 1))
		for _, spoil := range []func(*request){
			func(r *request) { r.GroupID = "" },
			func(r *request) { r.GroupID = " " },
			func(r *request) { r.MemberID = "" },
			func(r *request) { r.MemberID = " " },
			func(r *request) { r.MemberID = strings.Repeat("m", 37) },
			func(r *request) { r.RackID = new("") },
			func(r *request) { r.SubscribedTopicNames = nil },
			func(r *request) { r.SubscribedTopicNames = []string{} },
			func(r *request) { r.MemberEpoch = 1 },
			func(r *request) { r.MemberEpoch = -1 },
			func(r *request) { r.MemberEpoch = -2 },
		} {
			req := w.fullRequest()
			spoil(req)
			Ask(c.Conn, 1, req)
		}
		describeShareGroup(c, w.group)
		w.id, w.topics = strings.Repeat("m", 36), []topic{missingTopic(c), missingTopic(c)}
		w.heartbeat(w.fullRequest())
		describeShareGroup(c, w.group)
	})
}

func TestShareGroupsFollowTopics(t *testing.T) {
	compare(t, func(c *Conversation) {
		w := newWorker(c, shareGroup(c, "group"), "w", topic{name: c.Name("jobs")})
		look := func() {
			w.join()
			w.heartbeat(w.fullRequest())
			describeShareGroup(c, w.group)
		}
		look()
		w.topics[0] = createTopic(c, "jobs", 2)
		look()
		Peek(c.Conn, 3, growRequest(grow(w.topics[0], 3)))
		look()
		describeQueue(c, w.group)
		deleteTopic(c, w.topics[0])
		look()
		describeQueue(c, w.group)
		w.topics[0] = createTopic(c, "jobs", 1)
		look()
		describeQueue(c, w.group)
	})
}

// Which member gets which partition is arbitrary in Kafka; how many is not.
func TestShareAssignor(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int32{1, 2, 3, 4, 7} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			compare(t, func(c *Conversation) {
				jobs, group := createTopic(c, "jobs", partitions), shareGroup(c, "group")
				var workers []*worker
				for i := range 8 {
					workers = append(workers, newWorker(c, group, fmt.Sprint("w", i), jobs))
					workers[i].join()
					noteShares(c, workers)
				}
				for len(workers) > 1 {
					workers[0].leave()
					workers = workers[1:]
					noteShares(c, workers)
				}
			})
		})
	}
}

// noteShares records how many partitions the members have. Where they must share
// some, Kafka's counts depend on chance, and only the least is recorded.
func noteShares(c *Conversation, workers []*worker) {
	var shares []int
	covered := map[int32]bool{}
	for _, w := range workers {
		resp := Peek(c.Conn, 1, w.fullRequest())
		w.absorb(resp)
		shares = append(shares, w.assigned)
		for _, t := range resp.Assignment.TopicPartitions {
			for _, partition := range t.Partitions {
				covered[partition] = true
			}
		}
	}
	slices.Sort(shares)
	if len(workers) > len(covered) {
		shares = shares[:1]
	}
	c.Note("shares of %v cover %d partitions", shares, len(covered))
}

func TestShareGroupDescribe(t *testing.T) {
	compareVersions(t, kmsg.ShareGroupDescribe, func(c *Conversation, version int16) {
		jobs := createTopic(c, "jobs", 2)
		w := newWorker(c, shareGroup(c, "group"), "w", jobs)
		w.join()
		outsider(c, "classic").commit(8, jobs.partitions(0))
		for _, groups := range [][]string{nil, {w.group, c.Name("missing"), c.Name("classic")}, {w.group, w.group}, {""}} {
			for _, operations := range []bool{false, true} {
				Ask(c.Conn, version, &kmsg.ShareGroupDescribeRequest{GroupIDs: groups, IncludeAuthorizedOperations: operations})
			}
		}
	})
}
