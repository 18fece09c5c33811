//go:build interop

package differential

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/oracle"
)

func TestMain(m *testing.M) {
	flag.Uint64Var(&servers.Seed, "seed", 1, "the seed of the random conversations")
	flag.BoolVar(&servers.LogTranscripts, "transcript", false, "log Kafka's side of each conversation")
	// Conversations mostly wait, so more of them than there are cores may run.
	err := flag.Set("test.parallel", "8")
	if err == nil {
		flag.Parse()
		err = run(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	kafkaAddr, release, err := startKafka()
	if err != nil {
		return err
	}
	defer release()
	servers.Kafka = &Server{Addr: kafkaAddr, Kafka: true, LikeTenant: *inTenant}
	if *logins {
		if err := admitTester(servers.Kafka); err != nil {
			return err
		}
	}
	if err := servers.Kafka.Talk(awaitCoordinators); err != nil {
		return err
	}
	if err := runWithSluice(m); err != nil {
		return err
	}
	for _, filter := range []string{"test.run", "test.skip", "test.list"} {
		if flag.Lookup(filter).Value.String() != "" {
			return nil
		}
	}
	if missing := servers.Uncompared(advertised); missing != nil {
		return fmt.Errorf("FAIL: advertised but never compared: %s", strings.Join(missing, ", "))
	}
	return nil
}

func startKafka() (addr string, release func(), err error) {
	if !*logins {
		return oracle.Shared(context.Background())
	}
	cluster, err := oracle.Launch(context.Background(), kafkaWithLogins)
	if err != nil {
		return "", nil, err
	}
	return cluster.Bootstrap(), cluster.Close, nil
}

// awaitCoordinators makes Kafka create and load its internal topics.
func awaitCoordinators(c *Conversation) {
	for kind := range int8(2) {
		PeekUntil(c.Conn, 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: c.Name("first"), CoordinatorType: kind},
			func(resp *kmsg.FindCoordinatorResponse) bool { return resp.ErrorCode == 0 })
	}
	PeekUntil(c.Conn, 7, &kmsg.OffsetFetchRequest{Group: c.Name("first")},
		func(resp *kmsg.OffsetFetchResponse) bool { return resp.ErrorCode == 0 })
	PeekUntil(c.Conn, 2, &kmsg.InitProducerIDRequest{TransactionalID: new(c.Name("first")), TransactionTimeoutMillis: 60_000},
		func(resp *kmsg.InitProducerIDResponse) bool { return resp.ErrorCode == 0 })
	PeekUntil(c.Conn, 0, moveRequest(c.Name("first"), createTopic(c, "first", 1), 0, 0),
		func(resp *kmsg.AlterShareGroupOffsetsResponse) bool { return resp.ErrorCode == 0 })
}

// compare runs a conversation in parallel with others. One that changes the
// whole broker calls servers.Compare instead, and so runs alone.
func compare(t *testing.T, converse func(*Conversation)) {
	t.Parallel()
	servers.Compare(t, converse)
}

// compareVersions runs a conversation once for each version of an API that
// Sluice advertises.
func compareVersions(t *testing.T, key kmsg.Key, converse func(c *Conversation, version int16)) {
	compareFrom(t, key, 0, converse)
}

// compareFrom is compareVersions for the versions from lowest on.
func compareFrom(t *testing.T, key kmsg.Key, lowest int16, converse func(c *Conversation, version int16)) {
	t.Parallel()
	versions, ok := advertised[key]
	if !ok || versions.Max < lowest {
		t.Fatalf("Sluice does not advertise %s from v%d", key.Name(), lowest)
	}
	for version := max(versions.Min, lowest); version <= versions.Max; version++ {
		t.Run(fmt.Sprintf("v%d", version), func(t *testing.T) {
			compare(t, func(c *Conversation) { converse(c, version) })
		})
	}
}

// anyVersion draws an advertised version of an API, from lowest on.
func anyVersion(c *Conversation, key kmsg.Key, lowest int16) int16 {
	lowest = max(lowest, advertised[key].Min)
	return lowest + int16(c.Rand.IntN(int(advertised[key].Max-lowest)+1))
}
