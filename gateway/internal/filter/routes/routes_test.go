package routes_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/filter/routes"
)

// answering is a session that gives every request one code.
type answering int16

func (answering) Close() {}

func (code answering) Submit(r *engine.Request) {
	r.Done(engine.Result{Response: api.For(r.Body).Refuse(r.Body, api.Refusal{Code: int16(code)})})
}

// succeeding is a session that deletes or grows one topic.
type succeeding struct{ answering }

func (succeeding) Submit(r *engine.Request) {
	resp := kmsg.Response(&kmsg.DeleteTopicsResponse{Topics: make([]kmsg.DeleteTopicsResponseTopic, 1)})
	if _, grows := r.Body.(*kmsg.CreatePartitionsRequest); grows {
		resp = &kmsg.CreatePartitionsResponse{Topics: make([]kmsg.CreatePartitionsResponseTopic, 1)}
	}
	r.Done(engine.Result{Response: resp})
}

func TestOnlyAChangeIsReported(t *testing.T) {
	deletion := &kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}}
	topics := []kmsg.CreatePartitionsRequestTopic{{Topic: "t"}}
	for name, c := range map[string]struct {
		req  kmsg.Request
		next engine.Session
		want bool
	}{
		"a deletion":         {deletion, succeeding{}, true},
		"one that timed out": {deletion, answering(kerr.RequestTimedOut.Code), true},
		"a denied one":       {deletion, answering(kerr.TopicAuthorizationFailed.Code), false},
		"one of no topic":    {deletion, answering(kerr.UnknownTopicOrPartition.Code), false},
		"growth":             {&kmsg.CreatePartitionsRequest{Topics: topics}, succeeding{}, true},
		"a dry run":          {&kmsg.CreatePartitionsRequest{Topics: topics, ValidateOnly: true}, succeeding{}, false},
		"another request":    {&kmsg.ListGroupsRequest{}, answering(0), false},
	} {
		changed := false
		session := routes.New(func() { changed = true }).Wrap(nil, c.next)
		if _, err := engine.Call(t.Context(), session, "", c.req); err != nil || changed != c.want {
			t.Errorf("%s: reported %v, with the error %v", name, changed, err)
		}
	}
}
