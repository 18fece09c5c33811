package auditing

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/internal/filter"
)

// creationTime is how long a cluster may go on calling a topic unknown while it creates it.
const creationTime = 10 * time.Second

// NewFirstUse returns the filter that records the topics that Metadata requests create.
// It stands behind the guard. No reply says that a topic is new, so the filter first asks
// without creating any. That is the whole answer, unless a topic is missing.
func NewFirstUse(o Options, autoCreate bool) *filter.Filter {
	if o.Trail == nil || !autoCreate {
		return nil
	}
	shared := &firstUses{Options: o, pending: map[string]time.Time{}}
	return &filter.Filter{Wrap: func(client *filter.Client, next engine.Session) engine.Session {
		return &firstUseSession{next, shared, client}
	}}
}

type firstUses struct {
	Options

	mu sync.Mutex
	// pending has the topics that a cluster is creating, about which clients keep asking.
	pending map[string]time.Time
}

type firstUseSession struct {
	engine.Session
	*firstUses
	client *filter.Client
}

func (s *firstUseSession) Submit(r *engine.Request) {
	if !filter.CreatesOnFirstUse(r.Body) {
		s.Session.Submit(r)
		return
	}
	look := *r
	look.Done = func(result engine.Result) {
		missing := map[string]bool{}
		if resp, ok := result.Response.(*kmsg.MetadataResponse); ok {
			for _, t := range resp.Topics {
				if t.Topic != nil && t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
					missing[*t.Topic] = true
				}
			}
		}
		if len(missing) == 0 || result.Err != nil {
			r.Done(result)
		} else {
			s.create(r, missing)
		}
	}
	s.Session.Submit(filter.WithoutCreating(&look))
}

func (s *firstUseSession) create(r *engine.Request, missing map[string]bool) {
	watched := *r
	watched.Done = func(result engine.Result) {
		resp, ok := result.Response.(*kmsg.MetadataResponse)
		if !ok {
			r.Done(result)
			return
		}
		s.recordThenAnswer(s.client, r, result, func(rep *report) {
			s.forgetOld()
			for _, t := range resp.Topics {
				if t.Topic != nil && missing[*t.Topic] {
					s.describe(rep, *t.Topic, t.ErrorCode)
				}
			}
		})
	}
	s.Session.Submit(&watched)
}

func (f *firstUses) forgetOld() {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.pending, func(_ string, since time.Time) bool { return time.Since(since) > creationTime })
}

func (f *firstUses) describe(rep *report, topic string, code int16) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, recorded := f.pending[topic]; recorded || code == kerr.UnknownTopicOrPartition.Code {
		return
	}
	if code == kerr.LeaderNotAvailable.Code {
		f.pending[strings.Clone(topic)], code = time.Now(), 0
	}
	rep.add("topic.create", "topic", topic, details{"by": "first use"}, outcome{code: code})
}
