package proxy

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMigrateAShareGroupToAFakeCluster(t *testing.T) {
	t.Parallel()
	testMigrateShareGroup(t, startFake(t).ListenAddrs())
}

// testMigrateShareGroup finishes the first job of three, and the cluster hands out the others.
func testMigrateShareGroup(t *testing.T, brokers []string) {
	ctx, source := harness.Context(t), harness.Start(t, harness.Options{})
	jobs, group := unique("jobs"), unique("workers")
	source.CreateTopic(t, jobs, 1)
	producer := source.Kafka(t)
	for _, value := range []string{"trimmed", "done", "taken", "waiting"} {
		check(t, producer.ProduceSync(ctx, &kgo.Record{Topic: jobs, Value: []byte(value)}).FirstErr())
	}
	var trim kadm.Offsets
	trim.AddOffset(jobs, 0, 1, -1)
	_, err := kadm.NewClient(producer).DeleteRecords(ctx, trim)
	check(t, err)
	sluice := func(s *harness.Server, args ...string) harness.Outcome {
		out := harness.Run(t, s.Command(t, nil, append(args, "--timeout", harness.Patience.String())...), "")
		out.Stdout = strings.Join(strings.Fields(out.Stdout), " ")
		return out
	}
	wantOutcome(t, sluice(source, "group", "reset", group, "--share", "--topic", jobs, "--to", "first"), 0, jobs+" 0 - 1")
	worker := source.Kafka(t, kgo.ShareGroup(group), kgo.ConsumeTopics(jobs))
	harness.Poll(t, worker, 1)[0].Ack(kgo.AckAccept)
	check(t, worker.FlushAcks(ctx))
	check(t, source.Stop())

	wantOutcome(t, migrate(t, source, brokers), 0, "1 groups")
	gateway := harness.Start(t, harness.Options{Args: []string{"--upstream", strings.Join(brokers, ",")}})
	wantOutcome(t, sluice(gateway, "group", "describe", group), 0, jobs+" 0 1 3 2")
	wantOutcome(t, sluice(gateway, "group", "list"), 0, group+" Empty 0 2 share")
	var left []string
	for _, r := range harness.Poll(t, gateway.Kafka(t, kgo.ShareGroup(group), kgo.ConsumeTopics(jobs)), 2) {
		left = append(left, string(r.Value))
	}
	if strings.Join(left, " ") != "taken waiting" {
		t.Errorf("the cluster handed out %q", left)
	}
}
