package filter_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/store/disk"
)

type tapped struct {
	engine.Session
	tap func(*engine.Request)
}

func (s tapped) Submit(r *engine.Request) {
	s.tap(r)
	s.Session.Submit(r)
}

func tapping(tap func(*engine.Request)) *filter.Filter {
	return &filter.Filter{Wrap: func(_ *filter.Client, next engine.Session) engine.Session { return tapped{next, tap} }}
}

func openEngine(t *testing.T, logger *slog.Logger) engine.Engine {
	opts := embedded.DefaultOptions()
	opts.Logger = logger
	e, err := embedded.Open(disk.NewMem(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	return e
}

func newChain(t *testing.T, filters ...*filter.Filter) (*filter.Chain, *strings.Builder) {
	log := new(strings.Builder)
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError}))
	return filter.NewChain(filter.Ends{Engine: openEngine(t, logger)}, logger, filters...), log
}

func call(t *testing.T, chain *filter.Chain, req kmsg.Request) (engine.Result, error) {
	session := chain.Open(new(filter.Client))
	defer session.Close()
	return engine.Call(t.Context(), session, "", req)
}

func TestFiltersRunInTheOrderOfTheList(t *testing.T) {
	var seen []string
	named := func(name string, admits bool) *filter.Filter {
		f := tapping(func(*engine.Request) { seen = append(seen, name) })
		f.Admit = func(*filter.Call) bool {
			seen = append(seen, "admit "+name)
			return admits
		}
		return f
	}
	chain, _ := newChain(t, named("a", true), nil, named("b", false), named("c", true))
	admitted := chain.Admit(new(filter.Call))
	_, err := call(t, chain, &kmsg.ListGroupsRequest{})
	if admitted || err != nil || !slices.Equal(seen, []string{"admit a", "admit b", "a", "b", "c"}) {
		t.Errorf("admitted is %v, the error is %v, and the filters saw %q", admitted, err, seen)
	}
}

func TestNoFilterUndoesAnothersRestrictionOnSchemas(t *testing.T) {
	logger := slog.New(slog.DiscardHandler)
	kept, err := state.Open(t.Context(), state.Options{Engine: openEngine(t, logger)})
	if err != nil {
		t.Fatal(err)
	}
	defer kept.Close()
	schemas, err := registry.Open(kept, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	closing := func(closed string) *filter.Filter {
		return &filter.Filter{Schemas: func(_ *filter.Client, _ registry.Action, subject string) bool { return subject != closed }}
	}
	chain := filter.NewChain(filter.Ends{Registry: schemas}, logger, closing("a"), new(filter.Filter), closing("b"))
	access := chain.Schemas(new(filter.Client))
	for subject, allowed := range map[string]bool{"a": false, "b": false, "c": true} {
		_, err := access.Register(t.Context(), registry.Registration{Subject: subject, Schema: registry.Schema{Type: registry.Avro, Text: `"int"`}})
		if allowed && err != nil || !allowed && registry.CodeOf(err) != registry.CodeForbidden {
			t.Errorf("subject %s: the error is %v", subject, err)
		}
	}
}

func TestAnAPIWithNoRowIsNotOffered(t *testing.T) {
	chain, _ := newChain(t, &filter.Filter{APIs: map[kmsg.Key]kafkawire.Range{kmsg.DescribeACLs: {Max: 1}, kmsg.UpdateFeatures: {Max: 1}}})
	for key, want := range map[kmsg.Key]bool{kmsg.Metadata: true, kmsg.DescribeACLs: true, kmsg.UpdateFeatures: false, -1: false} {
		if chain.Serves(key, 1) != want || chain.Versions().Serves(key, 1) != want {
			t.Errorf("key %d: want %v", key, want)
		}
	}
}

// The replies to these come on the committer, on the lane for large writes, and on a goroutine of their own.
func TestAPanicCostsOnlyItsRequest(t *testing.T) {
	produce := func(bytes int) kmsg.Request {
		batch := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Value: make([]byte, bytes), Timestamp: -1})
		return &kmsg.ProduceRequest{Version: 9, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}}}
	}
	for where, bug := range map[string]func(*engine.Request){
		"on the way in": func(*engine.Request) { panic("a bug") },
		"on the way out": func(r *engine.Request) {
			done := r.Done
			r.Done = func(result engine.Result) {
				if result.Err == nil {
					panic("a bug")
				}
				done(result)
			}
		},
	} {
		for _, req := range []kmsg.Request{produce(10), produce(3 << 20), &kmsg.ListGroupsRequest{}} {
			chain, log := newChain(t, tapping(func(r *engine.Request) {
				if r.Body == req {
					bug(r)
				}
			}))
			if _, err := call(t, chain, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}); err != nil {
				t.Fatal(err)
			}
			if _, err := call(t, chain, req); !errors.Is(err, lane.ErrPanic) || !strings.Contains(log.String(), "filter_test.go") {
				t.Errorf("%T, %s: the error is %v, and the log has %q", req, where, err, log)
			}
			r, err := call(t, chain, produce(10))
			if err != nil || r.Response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode != 0 {
				t.Errorf("%T, %s: the next write gave %+v and %v", req, where, r.Response, err)
			}
		}
	}
}
