package engine

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

var (
	errLost = errors.New("connection lost")
	// errSilence stands for a request that is not answered until its session is closed.
	errSilence = errors.New("silence")
)

// scripted answers EndTxn with each of its answers in turn, and then with the last again.
type scripted struct {
	Engine
	answers          []error
	requests, opened int
}

func (e *scripted) Versions() kafkawire.Versions {
	return kafkawire.Versions{APIs: map[kmsg.Key]kafkawire.Range{
		kmsg.EndTxn: {Max: 5}, kmsg.Fetch: {Min: 4, Max: 10}, kmsg.Metadata: {Max: 3},
	}}
}

func (e *scripted) Open(peer Peer) Session {
	if !peer.Own {
		panic("the session is not marked as the gateway's own")
	}
	e.opened++
	return e.session()
}

func (e *scripted) session() Session {
	ctx, cancel := context.WithCancel(context.Background())
	return &scriptedSession{e, ctx, cancel}
}

type scriptedSession struct {
	engine *scripted
	ctx    context.Context
	cancel context.CancelFunc
}

func (s *scriptedSession) Close() { s.cancel() }

func (s *scriptedSession) Submit(req *Request) {
	e := s.engine
	answer := e.answers[min(e.requests, len(e.answers)-1)]
	e.requests++
	refusal, refused := errors.AsType[*kerr.Error](answer)
	switch {
	case answer == nil:
		req.Done(Result{Response: &kmsg.EndTxnResponse{}})
	case refused:
		req.Done(Result{Response: &kmsg.EndTxnResponse{ErrorCode: refusal.Code}})
	case errors.Is(answer, errSilence):
		context.AfterFunc(s.ctx, func() { req.Done(Result{Err: ErrClosed}) })
	default:
		req.Done(Result{Err: answer})
	}
}

func endTxn(ctx context.Context, c *Client) error {
	_, err := Ask(ctx, c, &kmsg.EndTxnRequest{}, func(resp *kmsg.EndTxnResponse) error { return kerr.ErrorForCode(resp.ErrorCode) })
	return err
}

func TestWhatIsSentAgain(t *testing.T) {
	for _, c := range []struct {
		name             string
		retries          func(error) bool
		answers          []error
		want             error
		requests, opened int
	}{
		{"a retriable error", nil, []error{kerr.RequestTimedOut, kerr.ConcurrentTransactions, nil}, nil, 3, 1},
		{"a lost session, on a new one", nil, []error{errLost, nil}, nil, 2, 2},
		{"not a refusal", nil, []error{kerr.ProducerFenced}, kerr.ProducerFenced, 1, 1},
		{"not damage", nil, []error{kerr.KafkaStorageError}, kerr.KafkaStorageError, 1, 1},
		{"NotReady, a coordinator that loads", NotReady, []error{kerr.CoordinatorLoadInProgress, nil}, nil, 2, 1},
		{"NotReady, not a timeout", NotReady, []error{kerr.RequestTimedOut}, kerr.RequestTimedOut, 1, 1},
		{"NotReady, not a lost session", NotReady, []error{errLost}, errLost, 1, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := &scripted{answers: c.answers}
			err := endTxn(t.Context(), &Client{Engine: e, Retries: c.retries})
			if !errors.Is(err, c.want) || e.requests != c.requests || e.opened != c.opened {
				t.Errorf("got %v after %d requests on %d sessions", err, e.requests, e.opened)
			}
		})
	}
}

func TestNotReadyIsPartOfRetriable(t *testing.T) {
	for _, err := range notReady {
		if wrapped := fmt.Errorf("wrapped: %w", err); !NotReady(wrapped) || !Retriable(wrapped) {
			t.Error(err)
		}
	}
}

func TestRetryingEnds(t *testing.T) {
	for _, c := range []struct {
		name     string
		retryFor time.Duration
		answers  []error
		want     error
		after    time.Duration
	}{
		{"after RetryFor", 5 * time.Second, []error{kerr.NotCoordinator}, kerr.NotCoordinator, 5 * time.Second},
		{"with the context", 0, []error{kerr.NotCoordinator}, kerr.NotCoordinator, time.Minute},
		{"under a request", 0, []error{errSilence}, context.DeadlineExceeded, time.Minute},
		{"with the earlier reason", 0, []error{kerr.NotCoordinator, errSilence}, kerr.NotCoordinator, time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				began := time.Now()
				err := endTxn(ctx, &Client{Engine: &scripted{answers: c.answers}, RetryFor: c.retryFor})
				if took := time.Since(began).Truncate(time.Second); !errors.Is(err, c.want) || took != c.after {
					t.Errorf("got %v after %v", err, took)
				}
			})
		})
	}
}

func TestAClientOutlivesAnInterruptedRequest(t *testing.T) {
	e := &scripted{answers: []error{errSilence, nil}}
	c := &Client{Engine: e}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := endTxn(ctx, c); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the first request gave %v", err)
		}
		if err := endTxn(t.Context(), c); err != nil || e.opened != 2 {
			t.Errorf("the second gave %v, with %d sessions opened", err, e.opened)
		}
	})
}

// Another session would be the gateway's own, and so escape the connection's ACLs.
func TestAConnectionsSessionIsNeverReplaced(t *testing.T) {
	e := &scripted{answers: []error{errLost, nil}}
	c := &Client{Engine: e, Session: e.session()}
	for range 2 {
		if err := endTxn(t.Context(), c); !errors.Is(err, errLost) {
			t.Errorf("got %v", err)
		}
	}
	if !errors.Is(c.Err(), errLost) || e.requests != 1 || e.opened != 0 {
		t.Errorf("Err is %v after %d requests, with %d sessions opened", c.Err(), e.requests, e.opened)
	}
}

func TestVersionsSuitBothSides(t *testing.T) {
	const unsupported = -1
	for name, c := range map[string]struct {
		req  kmsg.Request
		want int16
	}{
		"the engine is newer":    {&kmsg.EndTxnRequest{}, 3},
		"the engine is older":    {&kmsg.FetchRequest{}, 10},
		"the engine is too old":  {&kmsg.MetadataRequest{}, unsupported},
		"the engine lacks it":    {&kmsg.ListGroupsRequest{}, unsupported},
		"the caller has chosen":  {&kmsg.EndTxnRequest{Version: 5}, 5},
		"the caller chose badly": {&kmsg.FetchRequest{Version: 13}, unsupported},
	} {
		err := (&Client{Engine: &scripted{}}).SetVersion(c.req)
		got := c.req.GetVersion()
		if errors.As(err, new(*UnsupportedError)) {
			got = unsupported
		}
		if got != c.want {
			t.Errorf("%s: got version %d, error %v", name, got, err)
		}
	}
}
