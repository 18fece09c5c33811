package native

import (
	"context"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

func TestEmbeddedQueues(t *testing.T) {
	t.Parallel()
	runAtOnce(t, map[string]func(*testing.T){
		"kill": queueRunsOnThroughAKill, "no renewals": jobKeepsItsFirstLockWhereNoneIsRenewed, "replaced topic": queueWaitsForItsTopicAndOutlivesIt,
		"read quota": queueUnderAReadQuota, "tenants": queuesOfTwoTenantsDoNotMeet,
		"damage": queueNamesADamagedSegment, "compaction": queueOfACompactedTopic,
	})
}

func queueRunsOnThroughAKill(t *testing.T) {
	j := newJobs(t, startForQueues(t, longLock), 1)
	j.add("held", "finished", "untouched")
	q := j.queue()
	held := j.next(q, "held", 1)
	j.finishNext(q, "finished", 1)
	j.server.Crash(t)
	failsWith(t, context.Cause(await(held.Context())), client.ErrLockLost)
	for _, want := range []string{"held", "untouched"} {
		job, err := q.Take(harness.Context(t))
		check(t, err)
		equal(t, string(job.Value), want)
		check(t, job.Finish(harness.Context(t)))
	}
}

func await(ctx context.Context) context.Context {
	select {
	case <-ctx.Done():
	case <-time.After(harness.Patience):
	}
	return ctx
}

func jobKeepsItsFirstLockWhereNoneIsRenewed(t *testing.T) {
	j := newJobs(t, startForQueues(t, shortLock), 1)
	j.configure("share.renew.acknowledge.enable", "false")
	j.add("in time", "too slow")
	q := j.queue()
	inTime, tooSlow := j.next(q, "in time", 1), j.next(q, "too slow", 1)
	time.Sleep(shortLock * 2 / 5) // The first renewal is due after a third.
	check(t, inTime.Finish(harness.Context(t)))
	failsWith(t, context.Cause(await(tooSlow.Context())), client.ErrLockLost)
	failsWith(t, tooSlow.Finish(harness.Context(t)), client.ErrLockLost)
	j.finishNext(q, "too slow", 2)
}

func queueWaitsForItsTopicAndOutlivesIt(t *testing.T) {
	j, ctx := newJobs(t, startForQueues(t, longLock), 1), harness.Context(t)
	check(t, j.sdk.DeleteTopic(ctx, j.name))
	q := j.queue()
	j.add("first life")
	old := j.next(q, "first life", 1)
	check(t, j.sdk.DeleteTopic(ctx, j.name))
	j.add("second life")
	fresh := j.next(q, "second life", 1)
	failsWith(t, old.Finish(ctx), client.ErrLockLost)
	check(t, fresh.Finish(ctx))
}

// Over a quota on reads, jobs come slowly, and those that are held keep their locks.
func queueUnderAReadQuota(t *testing.T) {
	j, ctx := newJobs(t, startForQueues(t, shortLock), 1), harness.Context(t)
	large := string(make([]byte, 60_000))
	j.add(large, "next")
	check(t, j.sdk.AlterQuotas(ctx, client.QuotaEntity{Type: "consumer-group", Name: j.name}, map[string]uint64{"consume_bytes_rate": 1000}))
	q := j.queue()
	held := j.next(q, large, 1)
	meanwhile, cancel := context.WithTimeout(ctx, shortLock+time.Second/2)
	defer cancel()
	_, err := q.Take(meanwhile)
	failsWith(t, err, context.DeadlineExceeded)
	check(t, held.Finish(ctx))
}

func queuesOfTwoTenantsDoNotMeet(t *testing.T) {
	s, _ := harness.StartWithTenants(t, harness.Options{}, "acme", "globex")
	var tenants []jobs
	for _, name := range []string{"acme", "globex"} {
		c, err := client.Dial(harness.Context(t), client.Config{Addresses: []string{s.Addr}, User: name, Password: "secret"})
		check(t, err)
		t.Cleanup(c.Close)
		j := jobs{t: t, sdk: c, name: "same"}
		j.configure("share.auto.offset.reset", "earliest")
		j.add("for " + name)
		tenants = append(tenants, j)
	}
	job := tenants[0].next(tenants[0].queue(), "for acme", 1)
	equal(t, job.Topic, "same")
	tenants[1].finishNext(tenants[1].queue(), "for globex", 1)
	check(t, job.Finish(harness.Context(t)))
}
