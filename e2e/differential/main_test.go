//go:build interop

package differential

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/oracle"
	"github.com/sluice/sluice/kafkawire"
)

var (
	servers Pair
	// advertised is Sluice's answer to ApiVersions.
	advertised = make(map[kmsg.Key]kafkawire.Range)

	sluiceAddr = flag.String("sluice", "", "the address of a running Sluice to test")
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
	kafkaAddr, release, err := oracle.Shared(context.Background())
	if err != nil {
		return err
	}
	defer release()
	servers.Kafka, servers.Sluice = &Server{Addr: kafkaAddr, Kafka: true}, &Server{Addr: *sluiceAddr}
	if err := errors.Join(servers.Kafka.Talk(awaitCoordinators), servers.Sluice.Talk(learnVersions)); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("some conversations differ")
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

// awaitCoordinators makes Kafka create and load its two internal topics.
func awaitCoordinators(c *Conversation) {
	for kind := range int8(2) {
		PeekUntil(c.Conn, 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: c.Name("first"), CoordinatorType: kind},
			func(resp *kmsg.FindCoordinatorResponse) bool { return resp.ErrorCode == 0 })
	}
	PeekUntil(c.Conn, 7, &kmsg.OffsetFetchRequest{Group: c.Name("first")},
		func(resp *kmsg.OffsetFetchResponse) bool { return resp.ErrorCode == 0 })
	PeekUntil(c.Conn, 2, &kmsg.InitProducerIDRequest{TransactionalID: new(c.Name("first")), TransactionTimeoutMillis: 60_000},
		func(resp *kmsg.InitProducerIDResponse) bool { return resp.ErrorCode == 0 })
}

func learnVersions(c *Conversation) {
	for _, api := range Peek(c.Conn, 0, kmsg.NewPtrApiVersionsRequest()).ApiKeys {
		advertised[kmsg.Key(api.ApiKey)] = kafkawire.Range{Min: api.MinVersion, Max: api.MaxVersion}
	}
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

// newest is the highest version of an API that Sluice advertises.
func newest(key kmsg.Key) int16 { return advertised[key].Max }

// anyVersion draws an advertised version of an API, from lowest on.
func anyVersion(c *Conversation, key kmsg.Key, lowest int16) int16 {
	lowest = max(lowest, advertised[key].Min)
	return lowest + int16(c.Rand.IntN(int(advertised[key].Max-lowest)+1))
}
