package guard

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/netip"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/api/apitest"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/store/disk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type grant struct {
	op   kmsg.ACLOperation
	kind kmsg.ACLResourceType
	name string
}

// The requests of these tests name the topic t, the group g and the transactional id x.
func onTopic(op kmsg.ACLOperation) grant   { return grant{op, api.Topic, "t"} }
func onGroup(op kmsg.ACLOperation) grant   { return grant{op, api.Group, "g"} }
func onTxn(op kmsg.ACLOperation) grant     { return grant{op, api.TransactionalID, "x"} }
func onCluster(op kmsg.ACLOperation) grant { return grant{op, api.Cluster, acl.ClusterName} }

// world is a guard, with an engine that has some topics.
type world struct {
	t       *testing.T
	engine  engine.Engine
	acls    *acl.Table
	guard   *filter.Filter
	ids     map[string]api.TopicID
	users   int
	denials int
}

func newWorld(t *testing.T, topics ...string) *world {
	e := must(embedded.Open(disk.NewMem(), embedded.DefaultOptions()))
	s := must(state.Open(t.Context(), state.Options{Engine: e}))
	t.Cleanup(func() {
		s.Close()
		e.Close()
	})
	w := &world{t: t, engine: e, acls: must(acl.Open(s, acl.Options{Enforce: true, Superusers: []string{"root"}})), ids: map[string]api.TopicID{}}
	w.guard = New(Options{
		Engine: e, AutoCreate: true, Logger: slog.New(slog.DiscardHandler),
		OnDenial: func(*acl.Rights, kmsg.ACLOperation, kmsg.ACLResourceType, string) { w.denials++ },
	})
	own := e.Open(engine.Peer{Own: true})
	defer own.Close()
	for _, name := range append(topics, "t", engine.StateName) {
		req := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}
		must(engine.Call(t.Context(), own, "", req))
		w.ids[name] = must(engine.Call(t.Context(), own, "", req)).Response.(*kmsg.MetadataResponse).Topics[0].TopicID
	}
	return w
}

func (w *world) client(name string) *filter.Client {
	client := new(filter.Client)
	client.SetPrincipal(&filter.Principal{Name: name, Rights: w.acls.Rights(name, netip.MustParseAddr("192.0.2.7"))})
	return client
}

// user returns a new client that has exactly those rights.
func (w *world) user(grants ...grant) *filter.Client {
	w.users++
	name := fmt.Sprint("user", w.users)
	req := new(kmsg.CreateACLsRequest)
	for _, g := range grants {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: g.kind, ResourceName: g.name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + name, Host: "*", Operation: g.op, PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	if codes := apitest.Codes(w.acls.Create(w.t.Context(), nil, req)); len(codes) > 0 {
		w.t.Fatalf("creating ACLs gave %v", codes)
	}
	return w.client(name)
}

// naming fills a message with those names, as an ordinary client would send them.
func (w *world) naming(topic, txn string) apitest.Setter {
	return func(field string, v reflect.Value) {
		switch {
		case field == "TopicID":
			v.Set(reflect.ValueOf(w.ids[topic]))
		case field == "ReplicaID":
			v.SetInt(-1)
		case field == "ResourceType", field == "Type" && v.CanInt():
			v.SetInt(int64(api.Topic)) // Configs and ACLs have the same number for it.
		case v.Kind() != reflect.String, field == "MemberID":
		case field == "Group", field == "Groups", field == "GroupID", field == "GroupIDs", field == "CoordinatorKey", field == "CoordinatorKeys":
			v.SetString("g")
		case field == "TransactionID", field == "TransactionalID", field == "TransactionalIDs":
			v.SetString(txn)
		default:
			v.SetString(topic)
		}
	}
}

// behind stands for what is behind the guard.
type behind func(*engine.Request)

func (b behind) Submit(r *engine.Request) { b(r) }
func (behind) Close()                     {}

// emptyReply has nothing but the groups whose offsets are asked for, under which the refused topics go.
func emptyReply(req kmsg.Request) kmsg.Response {
	resp := api.EmptyReply(req)
	if fetched, ok := resp.(*kmsg.OffsetFetchResponse); ok {
		for _, g := range req.(*kmsg.OffsetFetchRequest).Groups {
			fetched.Groups = append(fetched.Groups, kmsg.OffsetFetchResponseGroup{Group: g.Group})
		}
	}
	if described, ok := resp.(*kmsg.DescribeShareGroupOffsetsResponse); ok {
		for _, g := range req.(*kmsg.DescribeShareGroupOffsetsRequest).Groups {
			described.Groups = append(described.Groups, kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: g.GroupID})
		}
	}
	return resp
}

// send returns the reply, and what the guard passed on. That is answered with resp,
// or with an empty reply if resp is nil.
func (w *world) send(client *filter.Client, req kmsg.Request, resp kmsg.Response) (reply kmsg.Response, passed []kmsg.Request) {
	session := w.guard.Wrap(client, behind(func(r *engine.Request) {
		passed = append(passed, r.Body)
		r.Done(engine.Result{Response: cmp.Or(resp, emptyReply(r.Body))})
	}))
	return must(engine.Call(w.t.Context(), session, "", req)).Response, passed
}

// mentions reports whether a message has a name, or the id of the topic of that name.
func (w *world) mentions(message any, name string) (found bool) {
	apitest.Walk(message, func(field string, v reflect.Value) {
		id, isTopic := w.ids[name]
		found = found || v.Kind() == reflect.String && v.String() == name || field == "TopicID" && isTopic && v.Interface() == id
	})
	return found
}
