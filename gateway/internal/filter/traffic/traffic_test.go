package traffic_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/filter/traffic"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/kafkawire"
)

// accepting is a session that takes every write.
type accepting struct{ resp kmsg.ProduceResponse }

func (a *accepting) Submit(r *engine.Request) { r.Done(engine.Result{Response: &a.resp}) }
func (*accepting) Close()                     {}

func TestWritesAreCountedWithoutAllocating(t *testing.T) {
	m, client := metrics.New(), new(filter.Client)
	session := traffic.New(m, nil).Wrap(client, new(accepting))
	writeTo := func(topic string) *engine.Request {
		partitions := []kmsg.ProduceRequestTopicPartition{{Records: kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{})}}
		return &engine.Request{
			Body: &kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: partitions}}},
			Done: func(engine.Result) {},
		}
	}
	for _, user := range []string{"alice", "bob"} {
		client.SetPrincipal(&filter.Principal{Name: user})
		for _, topic := range []string{"a", "b"} {
			r := writeTo(topic)
			if n := testing.AllocsPerRun(999, func() { session.Submit(r) }); n != 0 {
				t.Errorf("a write by %s to %s takes %v allocations", user, topic, n)
			}
		}
	}
	for name, counted := range map[string]*metrics.Traffic{"alice": m.Users.Of("alice"), "bob": m.Users.Of("bob"), "a": m.Topics.Of("a"), "b": m.Topics.Of("b")} {
		if n := counted.ProducedRecords.Load(); n != 2000 {
			t.Errorf("%s has %d records", name, n)
		}
	}
}
