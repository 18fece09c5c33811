package guard

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/api/apitest"
	"github.com/sluice/sluice/gateway/internal/filter"
)

func TestAnAllowedProducePassesInlineWithoutAllocating(t *testing.T) {
	w, passed := newWorld(t), 0
	client := w.user(onTopic(write))
	byName := &engine.Request{Body: &kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Topic: "t"}}}}
	byID := &engine.Request{Body: &kmsg.ProduceRequest{Version: 13, Topics: []kmsg.ProduceRequestTopic{{TopicID: w.ids["t"]}}}}
	w.send(client, byID.Body, nil) // The guard learns the id.
	session := w.guard.Wrap(client, behind(func(*engine.Request) { passed++ }))
	allocations := testing.AllocsPerRun(99, func() {
		session.Submit(byName)
		session.Submit(byID)
	})
	if allocations != 0 || passed != 200 {
		t.Fatalf("%v allocations, and %d of 200 requests passed inline", allocations, passed)
	}
}

func TestAProduceDoesNotOvertakeOneThatWaitsForAName(t *testing.T) {
	w, passed := newWorld(t), make(chan int16, 2)
	session := w.guard.Wrap(w.user(onTopic(write)), behind(func(r *engine.Request) { passed <- r.Body.GetVersion() }))
	session.Submit(&engine.Request{Body: &kmsg.ProduceRequest{Version: 13, Topics: []kmsg.ProduceRequestTopic{{TopicID: w.ids["t"]}}}})
	session.Submit(&engine.Request{Body: &kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Topic: "t"}}}})
	if first, second := <-passed, <-passed; first != 13 || second != 9 {
		t.Errorf("v%d came before v%d", first, second)
	}
}

func TestARequestNeedsARuleAndALogin(t *testing.T) {
	w := newWorld(t)
	unreachable := behind(func(*engine.Request) { t.Fatal("a request passed") })
	if _, err := engine.Call(t.Context(), w.guard.Wrap(w.client("root"), unreachable), "", kmsg.NewPtrUpdateFeaturesRequest()); !errors.Is(err, ErrNoRule) {
		t.Error(err)
	}
	if _, err := engine.Call(t.Context(), w.guard.Wrap(new(filter.Client), unreachable), "", kmsg.NewPtrListGroupsRequest()); !errors.Is(err, ErrNoLogin) {
		t.Error(err)
	}
}

func TestARefusedProduceWithoutAcksClosesTheConnection(t *testing.T) {
	w := newWorld(t)
	session := w.guard.Wrap(w.user(), behind(func(*engine.Request) { t.Fatal("a request passed") }))
	r := must(engine.Call(t.Context(), session, "", &kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Topic: "t"}}}))
	if !r.NoReply || !errors.Is(r.Err, errUnacked) {
		t.Errorf("got %+v", r)
	}
}

func TestARefusedTopicStaysOutOfFetchSessions(t *testing.T) {
	w := newWorld(t)
	client, partitions := w.user(onTopic(read)), make([]kmsg.FetchRequestTopicPartition, 1)
	req := &kmsg.FetchRequest{Version: 12, ReplicaID: -1, Topics: []kmsg.FetchRequestTopic{{Topic: "secret", Partitions: partitions}, {Topic: "t", Partitions: partitions}}}
	reply, passed := w.send(client, req, nil)
	rest := passed[0].(*kmsg.FetchRequest)
	if rest.SessionEpoch != -1 || len(rest.Topics) != 1 || !slices.Equal(apitest.Codes(reply), []int16{kerr.TopicAuthorizationFailed.Code}) {
		t.Errorf("passed on %+v, and answered %+v", rest, reply)
	}
	req.SessionEpoch = 1
	reply, passed = w.send(client, req, nil)
	if len(passed) > 0 || !slices.Equal(apitest.Codes(reply), []int16{kerr.FetchSessionIDNotFound.Code}) {
		t.Errorf("within a session, passed on %+v, and answered %+v", passed, reply)
	}
}

func TestRecordsAreWithheldFromOneWhoHasLostTheRight(t *testing.T) {
	w := newWorld(t)
	resp := apitest.Fill(new(kmsg.FetchResponse), 12, w.naming("t", "x"))
	w.send(w.user(), &kmsg.FetchRequest{Version: 12, ReplicaID: -1, SessionEpoch: 1}, resp)
	if p := resp.Topics[0].Partitions[0]; len(p.RecordBatches) > 0 || p.ErrorCode != kerr.TopicAuthorizationFailed.Code {
		t.Errorf("got %+v", p)
	}
}

// engineFor returns a guarded session on the real engine.
func (w *world) engineFor(client *filter.Client) engine.Session {
	inner := w.engine.Open(engine.Peer{})
	w.t.Cleanup(inner.Close)
	return w.guard.Wrap(client, behind(func(r *engine.Request) {
		r.Allows = nil // A cluster does not know what the user may see.
		inner.Submit(r)
	}))
}

func TestMetadataCreatesOnlyWhatTheUserMayCreate(t *testing.T) {
	w := newWorld(t)
	session := w.engineFor(w.user(grant{describe, api.Topic, "*"}, grant{create, api.Topic, "mine"}))
	req := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("mine")}, {Topic: new("theirs")}}}
	must(engine.Call(t.Context(), session, "", req))
	listing := must(engine.Call(t.Context(), session, "", &kmsg.MetadataRequest{Version: 12})).Response
	if !w.mentions(listing, "mine") || w.mentions(listing, "theirs") {
		t.Errorf("the topics are %+v", listing)
	}
}

func TestAnIDDoesNotGiveAwayAHiddenName(t *testing.T) {
	w := newWorld(t, "secret")
	session, id := w.engineFor(w.user()), w.ids["secret"]
	delete(w.ids, "secret") // The reply may repeat the id.
	for _, req := range []kmsg.Request{
		&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}},
		&kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}},
	} {
		reply := must(engine.Call(t.Context(), session, "", req)).Response
		if w.mentions(reply, "secret") || !slices.Equal(apitest.Codes(reply), []int16{kerr.TopicAuthorizationFailed.Code}) {
			t.Errorf("got %+v", reply)
		}
	}
}

func TestACursorNeverNamesAHiddenTopic(t *testing.T) {
	w := newWorld(t, "a", "b", "ok1", "ok2", "z")
	session := w.engineFor(w.user(grant{describe, api.Topic, "ok1"}, grant{describe, api.Topic, "ok2"}))
	req, seen := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1}, ""
	for {
		page := must(engine.Call(t.Context(), session, "", req)).Response.(*kmsg.DescribeTopicPartitionsResponse)
		for _, topic := range page.Topics {
			seen += *topic.Topic
		}
		if page.NextCursor == nil {
			break
		}
		req.Cursor = (*kmsg.DescribeTopicPartitionsRequestCursor)(page.NextCursor)
		if !strings.HasPrefix(req.Cursor.Topic, "ok") {
			t.Fatalf("a cursor names %s", req.Cursor.Topic)
		}
	}
	if seen != "ok1ok2" {
		t.Fatalf("listed %s", seen)
	}
}
