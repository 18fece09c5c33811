package native

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

// join is a bare member. It returns a request for its partitions.
func (j jobs) join(c *harness.Conn, maxJobs uint32) *wire.TakeJobs {
	beat := &wire.QueueHeartbeat{Group: j.name, Member: wire.Member{MemberID: "bare"}, Topics: []string{j.name}}
	take := &wire.TakeJobs{Group: j.name, MemberID: "bare", MaxJobs: maxJobs, MaxWaitMs: 100}
	harness.Eventually(j.t, "an assignment", func() bool {
		c.Send(wire.AppendRequest(nil, beat))
		if resp, ok := c.ReadNative().(*wire.GroupAssigned); ok {
			beat.Member.MemberEpoch, take.From = resp.MemberEpoch, resp.Assigned.Value
		}
		return len(take.From) > 0
	})
	return take
}

// takeSome waits for the next response with jobs.
func takeSome(t *testing.T, c *harness.Conn, req *wire.TakeJobs) (jobs []wire.Job) {
	harness.Eventually(t, "jobs", func() bool {
		for _, p := range harness.Native[*wire.JobsTaken](c, req).Partitions {
			jobs = append(jobs, p.Jobs...)
		}
		return len(jobs) > 0
	})
	return jobs
}

// Jobs that outgrow a response when they are decompressed come with the next, as the same delivery.
func queueLargeJobs(t *testing.T, s *harness.Server) {
	const count = 20
	j := newJobs(t, s, 1)
	producer := s.Kafka(t, kgo.DefaultProduceTopic(j.name), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for range count {
		check(t, producer.ProduceSync(harness.Context(t), &kgo.Record{Value: make([]byte, 900<<10)}).FirstErr())
	}
	c := harness.Dial(t, s.Addr)
	take, responses := j.join(c, count), 0
	for offset := uint64(0); offset < count; responses++ {
		for _, job := range takeSome(t, c, take) {
			equal(t, []any{job.Record.Offset, len(job.Record.Value), job.DeliveryCount}, []any{offset, 900 << 10, uint16(1)})
			offset++
		}
	}
	if responses < 2 {
		t.Error("one response held more than its limit")
	}
}

func queueOneLostLock(t *testing.T, s *harness.Server) {
	j := newJobs(t, s, 1)
	j.add(numbers(0, 5)...)
	c := harness.Dial(t, s.Addr)
	take := j.join(c, 5)
	for taken := 0; taken < 5; {
		taken += len(takeSome(t, c, take))
	}
	settle := func(action wire.Action, offsets ...uint64) (codes []string) {
		req := &wire.SettleJobs{Group: j.name, MemberID: "bare"}
		for _, offset := range offsets {
			req.Verdicts = append(req.Verdicts, wire.Verdict{Job: wire.Position{Topic: j.name, TopicID: take.From[0].TopicID, Offset: offset}, Action: action})
		}
		for _, refusal := range harness.Native[*wire.JobsSettled](c, req).Errors {
			code, _, _ := strings.Cut(refusal.Value, ":")
			codes = append(codes, code)
		}
		return codes
	}
	equal(t, settle(wire.Release, 1), []string{""})
	equal(t, settle(wire.Renew, 2, 1), []string{"", "LOCK_LOST"})
	equal(t, settle(wire.Finish, 4, 1, 0, 3, 2), []string{"", "LOCK_LOST", "", "", ""})
	j.finishNext(j.queue(), "1", 2)
	j.awaitNoLag()
}

func queueRefusals(t *testing.T, s *harness.Server) {
	j, c := newJobs(t, s, 1), harness.Dial(t, s.Addr)
	job := wire.Position{Topic: j.name}
	settle := func(verdicts ...wire.Verdict) wire.Request {
		return &wire.SettleJobs{Group: j.name, MemberID: "m", Verdicts: verdicts}
	}
	refuses(t, c, &wire.TakeJobs{MemberID: "m"}, "INVALID_GROUP_ID: ")
	refuses(t, c, &wire.TakeJobs{Group: j.name, MemberID: strings.Repeat("m", 37)}, "INVALID_REQUEST: the member id")
	refuses(t, c, &wire.TakeJobs{Group: j.name, MemberID: "m", From: []wire.Assignment{{Topic: j.name, Partitions: []uint32{0, 0}}}}, "INVALID_PARTITION: ")
	refuses(t, c, settle(wire.Verdict{Job: job}), "INVALID_REQUEST: there is no action 0")
	refuses(t, c, settle(wire.Verdict{Job: job, Action: wire.Finish}, wire.Verdict{Job: job, Action: wire.Reject}), "INVALID_REQUEST: offset 0")
	refuses(t, c, settle(make([]wire.Verdict, wire.MaxJobs+1)...), "INVALID_REQUEST: a request settles at most")

	ctx := harness.Context(t)
	_, err := j.sdk.NewQueue(ctx, client.QueueConfig{Topics: []string{j.name}})
	failsWith(t, err, client.ErrInvalid)
	_, err = j.sdk.NewQueue(ctx, client.QueueConfig{Group: j.name, Topics: []string{"no spaces"}})
	failsWith(t, err, client.ErrInvalid)
	failsWith(t, j.sdk.AlterGroupConfig(ctx, j.name, map[string]string{"colour": "red"}), client.ErrInvalid)
}
