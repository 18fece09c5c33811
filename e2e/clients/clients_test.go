//go:build interop

package clients

import (
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestEmbedded(t *testing.T) { matrix(t, nil) }

func TestProxy(t *testing.T) {
	kafka := oracle.Start(t, oracle.Options{Properties: map[string]string{"group.initial.rebalance.delay.ms": "3000"}})
	matrix(t, []string{"--upstream", kafka.Bootstrap()})
}

// matrix takes each client in turn through every scenario, on servers started with args.
func matrix(t *testing.T, args []string) {
	open := target{Server: harness.Start(t, harness.Options{Args: args, PatientGroups: true})}
	each := func(server target, name string, needs feature, play func(*scenario)) {
		t.Run(name, func(t *testing.T) {
			for _, c := range clients {
				if c.has(needs) {
					t.Run(c.name, func(t *testing.T) { play(newScenario(t, server, c, c.name+"-"+name)) })
				}
			}
		})
	}
	each(open, "codecs", 0, (*scenario).codecs)
	each(open, "group", 0, (*scenario).group)
	each(open, "admin", description, (*scenario).administer)
	each(open, "transactions", transactions, (*scenario).transactions)
	eachWorker := func(name string, play func(*scenario)) {
		t.Run(name, func(t *testing.T) {
			for _, c := range shareClients {
				t.Run(c.name, func(t *testing.T) { play(newScenario(t, open, c, c.name+"-"+name)) })
			}
		})
	}
	eachWorker("queue", (*scenario).queue)
	eachWorker("verdicts", (*scenario).verdicts)
	// A cluster that has users takes no gateway without logins, so this comes last.
	check(t, open.Stop())
	secured, login := secure(t, args)
	each(secured, "scram", 0, func(s *scenario) {
		s.roundTrip(append(slices.Clip(login), "MECHANISM=SCRAM-SHA-256"), append(slices.Clip(login), "MECHANISM=SCRAM-SHA-512"))
	})
}

// target is a server, and what franz-go needs to use it as a superuser.
type target struct {
	*harness.Server
	opts []kgo.Opt
}

// scenario is one client at work on a topic of its own, with a partition for each codec.
type scenario struct {
	*testing.T
	client      client
	driver      []string
	server      target
	admin       *kadm.Client
	addr, topic string
}

func newScenario(t *testing.T, server target, c client, topic string) *scenario {
	s := &scenario{T: t, client: c, driver: c.install(t), server: server, addr: server.Addr, topic: topic}
	s.admin = kadm.NewClient(s.kafka())
	s.createTopic(topic)
	return s
}

func (s *scenario) kafka(opts ...kgo.Opt) *kgo.Client {
	return s.server.Kafka(s.T, slices.Concat(s.server.opts, opts)...)
}

func (s *scenario) createTopic(name string) {
	_, err := s.admin.CreateTopic(harness.Context(s), int32(len(codecs)), 1, map[string]*string{"retention.ms": new("3600000")}, name)
	check(s.T, err)
	harness.Eventually(s, "the topic's leaders", func() bool {
		ends, err := s.admin.ListEndOffsets(harness.Context(s), name)
		return err == nil && ends.Error() == nil && len(ends[name]) == len(codecs)
	})
}

// becomes waits until a value is as wanted. Kafka shows a change a moment after it answers.
func becomes[T any](t *testing.T, what string, want T, get func() T) {
	t.Helper()
	var got T
	reached := false
	defer func() {
		if !reached {
			t.Logf("%s: last got %v, want %v", what, got, want)
		}
	}()
	harness.Eventually(t, what, func() bool {
		got = get()
		return reflect.DeepEqual(got, want)
	})
	reached = true
}

// sameLines compares lines in any order.
func sameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %.40q\nwant %.40q", what, got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
