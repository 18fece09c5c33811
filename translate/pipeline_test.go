package translate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// scripted is an engine with one partition and one session, whose contract it checks.
type scripted struct {
	engine.Engine
	t *testing.T
	// verdict gives a Produce's error code, and whether to answer it later.
	verdict func() (code int16, later bool)
	answers lane.Lane

	mu       sync.Mutex
	inFlight int
	log      []int
}

var scriptedVersions = kafkawire.Versions{APIs: map[kmsg.Key]kafkawire.Range{kmsg.Produce: {Max: 13}, kmsg.Metadata: {Max: 13}}}

func (e *scripted) Versions() kafkawire.Versions { return scriptedVersions }

type scriptedSession struct{ *scripted }

func (scriptedSession) Close() {}

func (e scriptedSession) Submit(req *engine.Request) {
	e.mu.Lock()
	var resp kmsg.Response
	var later bool
	switch body := req.Body.(type) {
	case *kmsg.MetadataRequest:
		if e.inFlight > 0 {
			e.t.Error("Metadata does not have the session to itself")
		}
		resp = &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{{Topic: body.Topics[0].Topic, Partitions: make([]kmsg.MetadataResponseTopicPartition, 1)}}}
	case *kmsg.ProduceRequest:
		answer := kmsg.ProduceResponseTopicPartition{BaseOffset: int64(len(e.log))}
		answer.ErrorCode, later = e.verdict()
		if answer.ErrorCode == 0 {
			records, _ := kafkawire.DecodeStoredRecords(body.Topics[0].Partitions[0].Records[kafkawire.BatchHeaderBytes:])
			n, _ := strconv.Atoi(string(records[0].Value))
			e.log = append(e.log, n)
		}
		resp = &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Partitions: []kmsg.ProduceResponseTopicPartition{answer}}}}
	}
	e.inFlight++
	e.mu.Unlock()
	done := func() {
		e.mu.Lock()
		e.inFlight--
		e.mu.Unlock()
		req.Done(engine.Result{Response: resp})
	}
	if later {
		e.answers.Go(nil, done, func(err error) { go panic(err) })
	} else {
		done()
	}
}

func (e *scripted) open() *Session {
	translator := New(Options{Engine: e, RetryFor: time.Minute})
	e.t.Cleanup(translator.Close)
	return translator.Open(scriptedSession{e}, engine.Peer{})
}

// ask makes one request and waits for its response.
func ask(s *Session, req nativewire.Request) nativewire.Response {
	done := make(chan nativewire.Response, 1)
	s.Submit(req, func(r nativewire.Response) { done <- r })
	return <-done
}

func TestRetriesNeverReorderPipelinedPublishes(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		e := &scripted{t: t, verdict: func() (int16, bool) {
			codes := [30]int16{kerr.UnknownTopicOrPartition.Code, kerr.ConcurrentTransactions.Code, kerr.MessageTooLarge.Code}
			return codes[random.IntN(len(codes))], random.IntN(2) == 0
		}}
		s := e.open()
		var wg sync.WaitGroup
		responses, window := make([]nativewire.Response, 200), make(chan struct{}, 1+seed)
		for i := range responses {
			window <- struct{}{}
			wg.Add(1)
			s.Submit(&nativewire.Publish{Topic: "t", Value: fmt.Append(nil, i)}, func(r nativewire.Response) {
				responses[i] = r
				<-window
				wg.Done()
			})
		}
		wg.Wait()
		var acknowledged []int
		for i, r := range responses {
			if ok, isOK := r.(*nativewire.Published); isOK {
				acknowledged = append(acknowledged, i)
				if e.log[ok.Offset] != i {
					t.Fatalf("seed %d: record %d was given offset %d, which holds %d", seed, i, ok.Offset, e.log[ok.Offset])
				}
			}
		}
		if !slices.Equal(e.log, acknowledged) || len(e.log) < 150 {
			t.Fatalf("seed %d: the log is %v, and %v were acknowledged", seed, e.log, acknowledged)
		}
	}
}

func TestAPublishToAKnownTopicStaysOnTheCallersGoroutine(t *testing.T) {
	s := (&scripted{t: t, verdict: func() (int16, bool) { return 0, false }}).open()
	req := &nativewire.Publish{Topic: "t", Partition: nativewire.Some(uint32(0)), Value: []byte("1")}
	ask(s, req)
	answered := false
	s.Submit(req, func(nativewire.Response) { answered = true })
	if !answered {
		t.Error("the publish was handed to another goroutine")
	}
}

func TestARequestThatTheEngineLacksIsRefusedByName(t *testing.T) {
	got := ask((&scripted{t: t}).open(), &nativewire.ListGroups{})
	if want := "UNSUPPORTED: this needs Kafka's ListGroups request at version 0, which the engine does not serve"; got.(*nativewire.Error).Message != want {
		t.Errorf("got %+v", got)
	}
}
