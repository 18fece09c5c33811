package upstream

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/lane"
)

// submit starts a request. With buggy, its Done panics when it is given a response.
func submit(s engine.Session, body kmsg.Request, buggy bool) chan engine.Result {
	results := make(chan engine.Result, 2)
	s.Submit(&engine.Request{Body: body, Done: func(r engine.Result) {
		if buggy && r.Err == nil {
			panic("a bug")
		}
		results <- r
	}})
	return results
}

// write has broker 1 take a record from a session.
func (s *script) write(t *testing.T, from engine.Session, buggy bool) engine.Result {
	items := parseItems("t/0 record=a")
	results := submit(from, buildRequest(t, "produce", 0, items), buggy)
	r := <-s.brokers.inboxes[1]
	if err := r.answer(buildResponse(r.body, items)); err != nil {
		t.Fatal(err)
	}
	return <-results
}

func (s *script) checkOthersCanWrite(t *testing.T) {
	other := s.engine.Open(engine.Peer{})
	defer other.Close()
	r := s.write(t, other, false)
	if got := showResponse(r.Response); r.Err != nil || got != "t: 0 offset=0\n" {
		t.Errorf("another session's write gave %q and %v", got, r.Err)
	}
}

func wantPanic(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, lane.ErrPanic) {
		t.Errorf("the error is %v", err)
	}
}

func TestAPanicInTheReplyToAProduceCostsOnlyItsRequest(t *testing.T) {
	s := newScript(t)
	wantPanic(t, s.write(t, s.session, true).Err)
	s.checkOthersCanWrite(t)
}

func TestAPanicInAnyOtherReplyCostsOnlyItsRequest(t *testing.T) {
	s := newScript(t)
	r := <-submit(s.session, &kmsg.MetadataRequest{Version: 12}, true)
	wantPanic(t, r.Err)
	s.checkOthersCanWrite(t)
}

func TestNothingIsForwardedBehindAProduceThatPanicked(t *testing.T) {
	s := newScript(t)
	// A pipe with no connection stands in for a bug on the way to broker 1.
	s.session.(*session).producer.pipes = map[*broker]*pipe{s.engine.brokers.find(1): {}}
	first := submit(s.session, buildRequest(t, "produce", 0, parseItems("t/0 record=a")), false)
	second := submit(s.session, buildRequest(t, "produce", 0, parseItems("t/1 record=b")), false)
	wantPanic(t, (<-first).Err)
	wantPanic(t, (<-second).Err)
	s.checkOthersCanWrite(t)
	if len(s.brokers.inboxes[2]) > 0 {
		t.Error("the second produce was forwarded")
	}
}

func TestAPanicInParallelWorkReachesItsCaller(t *testing.T) {
	done := make([]bool, 3)
	defer func() {
		report := fmt.Sprint(recover())
		if !strings.Contains(report, "a bug") || !strings.Contains(report, "panics_test.go") || !done[1] || !done[2] {
			t.Errorf("the jobs that finished are %v, and the panic is %q", done, report)
		}
	}()
	inParallel([]bool{true, false, false}, func(i int, buggy bool) {
		if buggy {
			panic("a bug")
		}
		done[i] = true
	})
}

func TestAPanicCostsTheWatcherOneRound(t *testing.T) {
	e := newEngine(Options{})
	defer e.Close()
	e.brokers.seeds = []*broker{nil}
	wantPanic(t, (&watcher{Engine: e}).refreshOrRecover())
}
