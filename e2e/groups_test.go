package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

const teamPartitions = 6

var (
	eagerMember       = []kgo.Opt{kgo.Balancers(kgo.RangeBalancer())}
	cooperativeMember = []kgo.Opt{kgo.Balancers(kgo.CooperativeStickyBalancer())}
	uniformMember     = []kgo.Opt{kgo.ServerSideBalancer(), kgo.Balancers(kgo.CooperativeStickyBalancer())}
	rangeMember       = []kgo.Opt{kgo.ServerSideBalancer(), kgo.Balancers(kgo.RangeBalancer())}
)

// team is a server and the franz-go members of its group "team", which share
// the topic "work". It fails the test if two of them own a partition at once.
type team struct {
	*harness.Server
	t        *testing.T
	producer *kgo.Client
	admin    *kadm.Client
	produced int

	mu     sync.Mutex
	owners map[string]string
	// losses counts the partitions taken from each member.
	losses map[string]int
	// reads counts how often each record was consumed.
	reads map[string]int
}

func newTeam(t *testing.T) *team {
	t.Parallel()
	s := harness.Start(t, harness.Options{Config: "[groups]\nconsumer_heartbeat_interval = \"100ms\"\n"})
	s.CreateTopic(t, "work", teamPartitions)
	producer := s.Kafka(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return &team{
		Server: s, t: t, producer: producer, admin: kadm.NewClient(producer),
		owners: map[string]string{}, losses: map[string]int{}, reads: map[string]int{},
	}
}

// join starts a member that commits whatever it reads before it lets go of a
// partition, and returns the function that stops it.
func (g *team) join(name string, opts ...kgo.Opt) (stop func()) {
	track := func(gained bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			g.track(name, gained, partitions)
		}
	}
	client := g.Kafka(g.t, append([]kgo.Opt{
		kgo.ClientID(name), kgo.ConsumerGroup("team"), kgo.ConsumeTopics("work"), kgo.HeartbeatInterval(100 * time.Millisecond),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(track(true)), kgo.OnPartitionsRevoked(track(false)), kgo.OnPartitionsLost(track(false)),
	}, opts...)...)
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ctx.Err() == nil {
			records := client.PollFetches(ctx).Records()
			g.mu.Lock()
			for _, r := range records {
				g.reads[string(r.Value)]++
			}
			g.mu.Unlock()
			if err := client.CommitRecords(harness.Context(g.t), records...); len(records) > 0 && err != nil && g.t.Context().Err() == nil {
				g.t.Errorf("%s could not commit: %v", name, err)
			}
			client.AllowRebalance()
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		polling.Wait()
		client.Close()
	})
	g.t.Cleanup(stop)
	return stop
}

func (g *team) track(name string, gained bool, partitions map[string][]int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for topic, indexes := range partitions {
		for _, index := range indexes {
			key := fmt.Sprint(topic, "-", index)
			switch owner := g.owners[key]; {
			case gained && owner != "" && owner != name:
				g.t.Errorf("%s was given %s while %s had it", name, key, owner)
			case gained:
				g.owners[key] = name
			case owner == name:
				delete(g.owners, key)
				g.losses[name]++
			}
		}
	}
}

// awaitShares waits until each member owns so many partitions.
func (g *team) awaitShares(want map[string]int) {
	g.t.Helper()
	harness.Eventually(g.t, fmt.Sprint("the shares ", want), func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		shares := map[string]int{}
		for _, name := range g.owners {
			shares[name]++
		}
		return maps.Equal(shares, want)
	})
}

func (g *team) lossesOf(name string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.losses[name]
}

// work writes a record to each partition, and waits until the group has
// committed them all. Every record so far must have been read exactly once.
func (g *team) work() {
	g.t.Helper()
	g.produced++
	for partition := range int32(teamPartitions) {
		record := &kgo.Record{Topic: "work", Partition: partition, Value: fmt.Append(nil, partition, "/", g.produced)}
		if err := g.producer.ProduceSync(harness.Context(g.t), record).FirstErr(); err != nil {
			g.t.Fatal(err)
		}
	}
	harness.Eventually(g.t, "the group to commit", func() bool {
		offsets, _ := g.admin.FetchOffsets(harness.Context(g.t), "team")
		caughtUp := 0
		for _, o := range offsets["work"] {
			if o.At == int64(g.produced) {
				caughtUp++
			}
		}
		return caughtUp == teamPartitions
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.reads) != g.produced*teamPartitions || slices.Max(slices.Collect(maps.Values(g.reads))) != 1 {
		g.t.Fatalf("after %d rounds the records were read so often: %v", g.produced, g.reads)
	}
}

// roster waits for the group to be stable, and returns its type and member ids.
func (g *team) roster() (kind string, ids []string) {
	g.t.Helper()
	harness.Eventually(g.t, "a stable group", func() bool {
		ctx := harness.Context(g.t)
		kind, ids = "", nil
		if groups, _ := g.admin.DescribeConsumerGroups(ctx, "team"); groups["team"].State == "Stable" {
			kind = "consumer"
			for _, m := range groups["team"].Members {
				ids = append(ids, m.MemberID)
			}
		} else if groups, _ := g.admin.DescribeGroups(ctx, "team"); groups["team"].State == "Stable" {
			kind = "classic"
			for _, m := range groups["team"].Members {
				ids = append(ids, m.MemberID)
			}
		}
		return kind != ""
	})
	return kind, slices.Sorted(slices.Values(ids))
}

// crash kills the server, which must come back with the same group of that type.
func (g *team) crash(wantKind string) {
	g.t.Helper()
	_, before := g.roster()
	g.Crash(g.t)
	g.work()
	if kind, after := g.roster(); kind != wantKind || !slices.Equal(before, after) {
		g.t.Fatalf("a %s group of %v came back as a %s group of %v", wantKind, before, kind, after)
	}
}

func TestGroupsShareWorkThroughRebalancesAndAKill(t *testing.T) {
	for _, tc := range []struct {
		name, kind string
		opts       []kgo.Opt
		// losses is how many partitions the first member gives up for the second.
		losses int
	}{
		{"eager", "classic", eagerMember, 6},
		{"cooperative", "classic", cooperativeMember, 3},
		{"uniform", "consumer", uniformMember, 3},
		{"range", "consumer", rangeMember, 3},
	} {
		t.Run(tc.name, func(t *testing.T) {
			g := newTeam(t)
			stopA := g.join("a", tc.opts...)
			g.work()
			g.join("b", tc.opts...)
			g.awaitShares(map[string]int{"a": 3, "b": 3})
			if got := g.lossesOf("a"); got != tc.losses {
				t.Errorf("the first member gave up %d partitions, want %d", got, tc.losses)
			}
			g.work()
			g.crash(tc.kind)
			stopA()
			g.awaitShares(map[string]int{"b": 6})
			g.work()
		})
	}
}

func TestStaticMembersRestartWithoutARebalance(t *testing.T) {
	for kind, opts := range map[string][]kgo.Opt{"classic": eagerMember, "consumer": uniformMember} {
		t.Run(kind, func(t *testing.T) {
			g := newTeam(t)
			static := func(name string) func() { return g.join(name, append(slices.Clone(opts), kgo.InstanceID(name))...) }
			static("a")
			g.awaitShares(map[string]int{"a": 6})
			stopB := static("b")
			g.awaitShares(map[string]int{"a": 3, "b": 3})
			g.work()
			losses := g.lossesOf("a")
			stopB()
			g.awaitShares(map[string]int{"a": 3})
			static("b")
			g.awaitShares(map[string]int{"a": 3, "b": 3})
			g.work()
			if got := g.lossesOf("a") - losses; got != 0 {
				t.Errorf("the member that stayed lost %d partitions", got)
			}
			g.crash(kind)
		})
	}
}

func TestGroupIsUpgradedAndDowngradedMemberByMember(t *testing.T) {
	for name, classic := range map[string][]kgo.Opt{"eager": eagerMember, "cooperative": cooperativeMember} {
		t.Run(name, func(t *testing.T) {
			g := newTeam(t)
			stopOld := g.join("old", classic...)
			g.work()
			stopNew := g.join("new", uniformMember...)
			g.awaitShares(map[string]int{"old": 3, "new": 3})
			g.crash("consumer")
			stopOld()
			g.awaitShares(map[string]int{"new": 6})
			g.work()

			g.join("back", classic...)
			g.awaitShares(map[string]int{"new": 3, "back": 3})
			g.work()
			stopNew()
			g.awaitShares(map[string]int{"back": 6})
			g.crash("classic")
		})
	}
}

func TestRegexSubscriptionFollowsTopics(t *testing.T) {
	g := newTeam(t)
	g.join("a", append(slices.Clone(uniformMember), kgo.ConsumeRegex(), kgo.ConsumeTopics("^work.*"))...)
	g.work()
	g.CreateTopic(t, "homework", 1)
	g.CreateTopic(t, "workshop", 2)
	g.awaitShares(map[string]int{"a": 8})
	if _, err := g.admin.UpdatePartitions(harness.Context(t), 3, "workshop"); err != nil {
		t.Fatal(err)
	}
	g.awaitShares(map[string]int{"a": 9})
	if _, err := g.admin.DeleteTopic(harness.Context(t), "workshop"); err != nil {
		t.Fatal(err)
	}
	g.awaitShares(map[string]int{"a": 6})
}

func TestOffsetsDoNotPassToARecreatedTopic(t *testing.T) {
	g := newTeam(t)
	stop := g.join("a", eagerMember...)
	g.work()
	stop()
	if _, err := g.admin.DeleteTopic(harness.Context(t), "work"); err != nil {
		t.Fatal(err)
	}
	g.Crash(t)
	g.CreateTopic(t, "work", teamPartitions)
	if offsets, err := kadm.NewClient(g.Kafka(t)).FetchOffsets(harness.Context(t), "team"); err != nil || len(offsets) > 0 {
		t.Fatalf("got %v, %v; want no offsets", offsets, err)
	}
}
