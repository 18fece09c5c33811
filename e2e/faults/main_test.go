package faults

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/internal/fault"
)

func TestMain(m *testing.M) { harness.Main(m) }

const allow = "SLUICE_ALLOW_FAULTS=true"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// scene is one test on a shared server. Its topic, group and client id are all
// its name, and its faults match that client id, so scenes run side by side.
type scene struct {
	*testing.T
	server  *harness.Server
	name    string
	manager *kgo.Client
}

func newScene(t *testing.T, server *harness.Server, name string) scene {
	s := scene{t, server, strings.ReplaceAll(name, " ", "-"), server.Kafka(t, kgo.ClientID(fault.ManagerID))}
	server.CreateTopic(t, s.name, 1)
	return s
}

// onBothEngines plays each scene on the embedded engine, and in front of a fake cluster.
func onBothEngines(t *testing.T, scenes map[string]func(scene)) {
	t.Parallel()
	cluster := must(kfake.NewCluster(kfake.NumBrokers(3), kfake.BrokerConfigs(map[string]string{
		"group.consumer.heartbeat.interval.ms": "100", "group.share.heartbeat.interval.ms": "100",
	})))
	t.Cleanup(cluster.Close)
	// The scenes mostly wait, so they are not held to the number of processors as t.Parallel would.
	var playing sync.WaitGroup
	defer playing.Wait()
	for engine, options := range map[string]harness.Options{
		"embedded": {Env: []string{allow, "SLUICE_GROUPS_CONSUMER_HEARTBEAT_INTERVAL=100ms", "SLUICE_GROUPS_SHARE_HEARTBEAT_INTERVAL=100ms"}},
		"proxy":    {Env: []string{allow}, Args: []string{"--upstream", strings.Join(cluster.ListenAddrs(), ",")}},
	} {
		server := harness.Start(t, options)
		for name, play := range scenes {
			playing.Go(func() {
				t.Run(engine+"/"+name, func(t *testing.T) { play(newScene(t, server, name)) })
			})
		}
	}
}

func (s scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// equal compares values as they print.
func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %.500s, want %.500s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// add starts a fault for the scene's clients, and returns its id.
func (s scene) add(f fault.Fault) string {
	s.Helper()
	f.ClientID = s.name
	added, err := fault.Add(harness.Context(s), s.manager, f)
	s.check(err)
	return added.ID
}

func (s scene) clear(id string) { s.check(fault.Clear(harness.Context(s), s.manager, id)) }

func (s scene) hits(id string) int {
	for _, f := range must(fault.List(harness.Context(s), s.manager)) {
		if f.ID == id {
			return f.Hits
		}
	}
	s.Fatalf("fault %s is not listed", id)
	return 0
}

func (s scene) awaitHits(id string, want int) {
	s.Helper()
	harness.Eventually(s, "the fault's hits", func() bool { return s.hits(id) == want })
}

func (s scene) kafka(opts ...kgo.Opt) *kgo.Client {
	return s.server.Kafka(s, append(opts, kgo.ClientID(s.name), kgo.DefaultProduceTopic(s.name))...)
}

func (s scene) sdk() *client.Client {
	c := must(client.Dial(harness.Context(s), client.Config{Addresses: []string{s.server.Addr}, ClientID: s.name}))
	s.Cleanup(c.Close)
	return c
}

// counting returns "0", "1" and so on.
func counting(n int) (values []string) {
	for i := range n {
		values = append(values, strconv.Itoa(i))
	}
	return values
}

// write and stored use clients that no fault matches.
func (s scene) write(values ...string) {
	for _, value := range values {
		s.check(s.manager.ProduceSync(harness.Context(s), &kgo.Record{Topic: s.name, Value: []byte(value)}).FirstErr())
	}
}

func (s scene) end(topic string) int64 {
	return must(kadm.NewClient(s.manager).ListEndOffsets(harness.Context(s), topic))[topic][0].Offset
}

func (s scene) stored() []string {
	return valuesOf(harness.Poll(s, s.server.Kafka(s, kgo.ConsumeTopics(s.name)), int(s.end(s.name))))
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

func (s scene) committed() int64 {
	offsets, _ := kadm.NewClient(s.manager).FetchOffsets(harness.Context(s), s.name) // The group may not be there yet.
	return offsets[s.name][0].At
}
