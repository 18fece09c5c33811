package guard_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/internal/filter/guard"
	"github.com/sluice/sluice/store/disk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// meddled is a session that lets a test take each request first.
type meddled struct {
	engine.Session
	takes func(*engine.Request) bool
}

func (m meddled) Submit(r *engine.Request) {
	if !m.takes(r) {
		m.Session.Submit(r)
	}
}

// open returns a session of a user who may write, from 192.0.2.0/24, to the topics that start with "ok".
func open(t *testing.T, takes func(*engine.Request) bool, topics ...string) *guard.Session {
	e := must(embedded.Open(disk.NewMem(), embedded.DefaultOptions()))
	s := must(state.Open(t.Context(), state.Options{Engine: e}))
	acls := must(acl.Open(s, acl.Options{Enforce: true}))
	acls.Create(t.Context(), &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "ok", ResourcePatternType: kmsg.ACLResourcePatternTypePrefixed,
		Principal: "User:*", Host: "192.0.2.0/24", Operation: kmsg.ACLOperationWrite, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}})
	inner := e.Open(engine.Peer{})
	for _, name := range topics {
		must(engine.Call(t.Context(), inner, "", &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}))
	}
	g := guard.New(guard.Options{Engine: e, OnDenial: func(*acl.Rights, kmsg.ACLOperation, kmsg.ACLResourceType, string) {}})
	session := g.Wrap(meddled{inner, takes})
	session.SetRights(acls.Rights("alice", netip.MustParseAddr("192.0.2.7")))
	t.Cleanup(func() { session.Close(); s.Close(); e.Close() })
	return session
}

func TestAnAllowedProducePassesInlineWithoutAllocating(t *testing.T) {
	passed := 0
	session := open(t, func(r *engine.Request) bool {
		_, produce := r.Body.(*kmsg.ProduceRequest)
		if produce {
			passed++
		}
		return produce
	}, "ok")
	id := must(engine.Call(t.Context(), session, "", &kmsg.MetadataRequest{Version: 12})).Response.(*kmsg.MetadataResponse).Topics[0].TopicID
	byName := &engine.Request{Body: &kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Topic: "ok"}}}}
	byID := &engine.Request{Body: &kmsg.ProduceRequest{Version: 13, Topics: []kmsg.ProduceRequestTopic{{TopicID: id}}}}
	if n := testing.AllocsPerRun(99, func() { session.Submit(byName); session.Submit(byID) }); n != 0 || passed != 200 {
		t.Fatalf("%v allocations, and %d of 200 requests passed inline", n, passed)
	}
}

func TestARequestWithNoRuleIsRefused(t *testing.T) {
	session := open(t, func(*engine.Request) bool { return false })
	if _, err := engine.Call(t.Context(), session, "", kmsg.NewPtrUpdateFeaturesRequest()); !errors.Is(err, guard.ErrNoRule) {
		t.Fatal(err)
	}
}

// A cluster pages through all of its topics, whatever the user may see.
func TestACursorNeverNamesAHiddenTopic(t *testing.T) {
	session := open(t, func(r *engine.Request) bool { r.Allows = nil; return false }, "a", "b", "ok1", "ok2", "z")
	req, seen := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1}, ""
	for {
		page := must(engine.Call(t.Context(), session, "", req)).Response.(*kmsg.DescribeTopicPartitionsResponse)
		for _, topic := range page.Topics {
			seen += *topic.Topic
		}
		if page.NextCursor == nil {
			break
		}
		if req.Cursor = (*kmsg.DescribeTopicPartitionsRequestCursor)(page.NextCursor); !strings.HasPrefix(req.Cursor.Topic, "ok") {
			t.Fatalf("a cursor names %s", req.Cursor.Topic)
		}
	}
	if seen != "ok1ok2" {
		t.Fatalf("listed %s", seen)
	}
}
