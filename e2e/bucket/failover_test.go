package bucket

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/store/bucket/s3/s3test"
)

// join starts a server with --failover, and does not wait for it.
func join(t *testing.T, store *s3test.Server, env ...string) *harness.Server {
	opts := on(store, append([]string{safeLease}, env...)...)
	opts.Args = append(opts.Args, "--failover")
	s := harness.Standby(t, opts)
	must(t, s.Spawn())
	return s
}

// readiness returns the body of /readyz, or nothing while the port is closed.
func readiness(t *testing.T, httpAddr string) string {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+httpAddr+"/readyz", nil)
	must(t, err)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

func awaitLeading(t *testing.T, s *harness.Server) {
	t.Helper()
	harness.Eventually(t, s.Addr+" to lead", s.Ready)
}

func awaitFollowing(t *testing.T, s, leader *harness.Server) {
	t.Helper()
	harness.Eventually(t, s.Addr+" to follow", func() bool { return strings.Contains(readiness(t, s.HTTPAddr), leader.Addr) })
}

// pair returns a leader, which reaches the objects through ofLeader, and its follower.
func pair(t *testing.T, ofLeader *s3test.Server, env ...string) (leader, follower *harness.Server) {
	leader = join(t, ofLeader, env...)
	awaitLeading(t, leader)
	follower = join(t, ofLeader.Another(), env...)
	awaitFollowing(t, follower, leader)
	return leader, follower
}

func TestAFollowerIsAliveUnreadyAndRefusesClients(t *testing.T) {
	t.Parallel()
	leader, follower := pair(t, s3test.Start(t), "SLUICE_BUCKET_LEASE=1h", "SLUICE_ADMIN_PASSWORD=the admin's password")
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/metrics": 200, "/subjects": 503, "/console/": 200, "/console/api/topics": 503} {
		if status, body := follower.Get(t, path); status != want {
			t.Errorf("%s answered %d: %s", path, status, body)
		}
	}
	if status, _ := leader.Get(t, "/metrics"); status != http.StatusUnauthorized {
		t.Errorf("the leader's metrics answered %d without a login", status)
	}
	got := follower.Metrics(t)
	if leading, ok := got[`sluice_bucket_leading{bucket="`+url+`"}`]; !ok || leading != 0 || got[`sluice_bucket_leader_info{leader="`+leader.Addr+`"}`] != 1 {
		t.Errorf("the metrics are %v", got)
	}
	if _, err := net.Dial("tcp", follower.Addr); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dialling the follower gave %v", err)
	}
	must(t, follower.Stop())
}

func TestACleanStopHandsOverAtOnceWithNoGap(t *testing.T) {
	t.Parallel()
	// A takeover that waited for this lease would outlast the test's patience.
	leader, follower := pair(t, s3test.Start(t), "SLUICE_BUCKET_LEASE=1h")
	leader.CreateTopic(t, "orders", 1)
	both := kgo.SeedBrokers(follower.Addr, leader.Addr)
	producer, consumer := leader.Kafka(t, both), leader.Kafka(t, both, kgo.ConsumeTopics("orders"), kgo.ConsumerGroup("billing"))
	values := []string{"a", "b", "c"}
	for i, value := range values {
		if i > 0 {
			must(t, leader.Stop())
			leader, follower = follower, leader
			awaitLeading(t, leader)
			must(t, follower.Spawn())
			awaitFollowing(t, follower, leader)
		}
		if offset := writeWith(t, producer, "orders", value); offset != int64(i) {
			t.Errorf("%s has the offset %d", value, offset)
		}
		if got := harness.Poll(t, consumer, 1); len(got) != 1 || string(got[0].Value) != value {
			t.Errorf("read %d records, the first %q, want %q", len(got), got[0].Value, value)
		}
	}
	got := run(t, leader, 0, "", "consume", "orders", "--server", follower.Addr+","+leader.Addr)
	if got != "a\nb\nc\n" {
		t.Errorf("the command line read %q", got)
	}
}

func TestAKilledLeaderIsReplacedAndRejoins(t *testing.T) {
	t.Parallel()
	first, second := pair(t, s3test.Start(t), waitMode)
	first.CreateTopic(t, "orders", 1)
	producer := first.Kafka(t, kgo.SeedBrokers(first.Addr, second.Addr))
	sdk, err := client.Dial(t.Context(), client.Config{Addresses: []string{second.Addr, first.Addr}})
	must(t, err)
	defer sdk.Close()
	consumer, err := sdk.NewConsumer(t.Context(), client.ConsumerConfig{Topics: []string{"orders"}, Group: "billing", Start: client.StartFirst()})
	must(t, err)
	defer consumer.Close()
	awaitRecord := func(want string) {
		for got := ""; got != want; {
			record, err := consumer.Next(harness.Context(t))
			must(t, err)
			got = string(record.Value)
		}
	}
	writeWith(t, producer, "orders", "before")
	awaitRecord("before")
	first.Kill()
	writeWith(t, producer, "orders", "after")
	awaitRecord("after")
	must(t, first.Spawn())
	awaitFollowing(t, first, second)
	must(t, second.Stop())
	awaitLeading(t, first)
	holds(t, first, "orders", "before", "after")
}

func TestAPausedLeaderIsFencedAndFollows(t *testing.T) {
	t.Parallel()
	first, second := pair(t, s3test.Start(t), waitMode)
	write(t, first, "orders", "before")
	idle := harness.Dial(t, first.Addr)
	must(t, first.Process().Signal(syscall.SIGSTOP))
	awaitLeading(t, second)
	write(t, second, "orders", "after")
	must(t, first.Process().Signal(syscall.SIGCONT))
	awaitFollowing(t, first, second)
	if _, err := idle.Read(make([]byte, 1)); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a client of the old leader got %v", err)
	}
	must(t, second.Stop())
	awaitLeading(t, first)
	holds(t, first, "orders", "before", "after")
}

func TestACutOffLeaderStopsServingAndFollows(t *testing.T) {
	t.Parallel()
	ofFirst := s3test.Start(t)
	first, second := pair(t, ofFirst)
	write(t, first, "orders", "shipped")
	awaitShipped(t, first)
	ofFirst.Intercept(outage)
	awaitLeading(t, second)
	if first.Ready() {
		t.Error("two servers are ready")
	}
	write(t, second, "orders", "after")
	harness.Eventually(t, "the cause in /readyz", func() bool { return strings.Contains(readiness(t, first.HTTPAddr), "does not answer") })
	ofFirst.Intercept(nil)
	awaitFollowing(t, first, second)
	holds(t, second, "orders", "shipped", "after")
}

func TestWithoutFailoverAFencedServerExitsWithTheCause(t *testing.T) {
	t.Parallel()
	store := s3test.Start(t)
	first := start(t, on(store))
	write(t, first, "orders", "shipped")
	awaitShipped(t, first)
	store.Intercept(outage)
	second := start(t, on(store.Another()))
	write(t, first, "orders", "stale")
	write(t, second, "orders", "after")
	store.Intercept(nil)
	harness.Eventually(t, "the first to exit", func() bool { return strings.Contains(first.Log(), "sluice: this server no longer leads") })
	_ = first.Stop() // It has failed, as it should.
	awaitShipped(t, second)
	loseMachine(t, second)
	holds(t, second, "orders", "shipped", "after")
}

func TestAnEmbeddedServerFollowsAndTakesOver(t *testing.T) {
	store := s3test.Start(t)
	store.Setenv()
	embed := func() *gateway.Server {
		c := config.Default()
		c.Listen, c.HTTP, c.DataDir = "127.0.0.1:0", "127.0.0.1:0", t.TempDir()
		c.Bucket.URL, c.Bucket.Endpoint, c.Bucket.Failover = url, store.Endpoint, true
		s, err := gateway.Start(c, nil)
		must(t, err)
		t.Cleanup(func() { must(t, s.Close()) })
		return s
	}
	first := embed()
	second := embed()
	mentions(t, readiness(t, second.HTTPAddr()), "following", first.Addr())
	promised := second.Addr()
	must(t, first.Close())
	<-first.Done()
	harness.Eventually(t, "the takeover", func() bool { return readiness(t, second.HTTPAddr()) == "ok\n" })
	harness.Dial(t, promised)
}
