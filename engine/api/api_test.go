package api_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/api/apitest"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/store/disk"
)

// The upstream engine has the same test beside its table. The tests below then
// show that each row is complete.
func TestEveryAPIOfTheEmbeddedEngineHasARow(t *testing.T) {
	e, err := embedded.Open(disk.NewMem(), embedded.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	for key := range e.Versions().APIs {
		if api.Of(key) == nil {
			t.Errorf("%s has no row", key.Name())
		}
	}
}

// nameFields are what kmsg calls the fields that hold names.
var nameFields = []string{
	"Topic", "TopicNames", "SubscribedTopicNames", "SubscribedTopics", "Group", "Groups", "TransactionID", "TransactionalID",
	"TransactionalIDs", "ResourceName", "CoordinatorKey", "CoordinatorKeys", "User", "GroupID", "GroupIDs",
}

// distinct gives each string and each topic id a value of its own.
func distinct() apitest.Setter {
	count := 0
	return func(field string, v reflect.Value) {
		count++
		switch {
		case field == "TopicID":
			v.Set(reflect.ValueOf(api.TopicID{0: 1, 15: byte(count)}))
		case v.Kind() == reflect.String:
			v.SetString(fmt.Sprint(field, count))
		}
	}
}

// forEveryRequest runs check on a full request of each API and version.
func forEveryRequest(t *testing.T, check func(t *testing.T, row *api.Row, req kmsg.Request)) {
	for _, key := range apitest.Keys() {
		for version := range key.Request().MaxVersion() + 1 {
			t.Run(fmt.Sprintf("%s v%d", key.Name(), version), func(t *testing.T) {
				check(t, api.Of(key), apitest.Fill(key.Request(), version, distinct()))
			})
		}
	}
}

func TestEveryNameIsVisited(t *testing.T) {
	forEveryRequest(t, func(t *testing.T, row *api.Row, req kmsg.Request) {
		resp := apitest.Fill(req.ResponseKind(), req.GetVersion(), distinct())
		checkVisits(t, req, func(visit api.Visitor) { row.RequestNames(req, visit) })
		checkVisits(t, resp, func(visit api.Visitor) { row.ReplyNames(resp, visit) })
	})
}

// checkVisits renames through the visitor, which shows that it points into the message.
func checkVisits(t *testing.T, message any, walk func(api.Visitor)) {
	ids := []api.TopicID{{}}
	walk(func(name api.Name) {
		ids = append(ids, name.ID)
		if name.Text != nil && *name.Text != "" {
			*name.Text = "visited " + *name.Text
		}
	})
	apitest.Walk(message, func(field string, v reflect.Value) {
		if field == "TopicID" && !slices.Contains(ids, v.Interface().(api.TopicID)) {
			t.Errorf("a topic id in the %T was not visited", message)
		}
		if v.Kind() != reflect.String || v.Len() == 0 || !slices.Contains(nameFields, field) {
			return
		}
		if strings.Count(v.String(), "visited ") != 1 {
			t.Errorf("%s in the %T was not visited once: %q", field, message, v)
		}
	})
}

func TestTopicsGoByIDFromTheVersionThatDropsTheirNames(t *testing.T) {
	forEveryRequest(t, func(t *testing.T, row *api.Row, req kmsg.Request) {
		key := kmsg.Key(req.Key())
		hasID := false
		row.RequestNames(req, func(name api.Name) { hasID = hasID || name.ID != api.TopicID{} })
		switch {
		case key == kmsg.Metadata && (req.GetVersion() == 10 || req.GetVersion() == 11): // Kafka has the field there, and refuses it.
			hasID = false
		case key == kmsg.ConsumerGroupHeartbeat: // Its ids only report an assignment.
			hasID = false
		case (key == kmsg.ShareFetch || key == kmsg.ShareAcknowledge) && req.GetVersion() == 0: // Kafka has withdrawn it.
			hasID = false
		}
		if api.ByID(req) != hasID {
			t.Errorf("ByID is %v", !hasID)
		}
	})
}

func TestEveryRequestCanBeRefused(t *testing.T) {
	why := api.Refusal{Code: kerr.PolicyViolation.Code, Message: new("no")}
	forEveryRequest(t, func(t *testing.T, row *api.Row, req kmsg.Request) {
		codes := slices.Compact(apitest.Codes(row.Refuse(req, why)))
		if kmsg.Key(req.Key()) == kmsg.DescribeLogDirs && req.GetVersion() < 3 {
			codes = append(codes, why.Code) // Those replies have no place for it, and list nothing.
		}
		if !slices.Equal(codes, []int16{why.Code}) {
			t.Errorf("the reply has the codes %v", codes)
		}
	})
}

func TestSplittingLeavesTheRequestAlone(t *testing.T) {
	req := &kmsg.DeleteGroupsRequest{Groups: []string{"a", "refused", "b"}}
	s := api.For(req).Split(req, func(name api.Name) api.Refusal {
		if *name.Text == "refused" {
			return api.Refusal{Code: 30}
		}
		return api.Refusal{}
	})
	resp := &kmsg.DeleteGroupsResponse{Groups: []kmsg.DeleteGroupsResponseGroup{{Group: "a"}, {Group: "b"}}}
	s.AddRefusals(resp)
	got := fmt.Sprint(req.Groups, s.Rest.(*kmsg.DeleteGroupsRequest).Groups, s.Kept, s.Refused, resp.Groups[2].Group, resp.Groups[2].ErrorCode)
	if want := fmt.Sprint([]string{"a", "refused", "b"}, []string{"a", "b"}, 2, 1, "refused", 30); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	forEveryRequest(t, func(t *testing.T, row *api.Row, req kmsg.Request) {
		if !row.HasParts() {
			return
		}
		before := req.AppendTo(nil)
		whole := row.Split(req, func(api.Name) api.Refusal { return api.Refusal{} })
		nothing := row.Split(req, func(api.Name) api.Refusal { return api.Refusal{Code: 30} })
		if !bytes.Equal(req.AppendTo(nil), before) || !bytes.Equal(whole.Rest.AppendTo(nil), before) || whole.Refused+nothing.Kept > 0 {
			t.Errorf("%+v was split into %+v and into %+v", req, whole, nothing)
		}
	})
}

func TestLayoutsAgreeWithTheEncoder(t *testing.T) {
	forEveryRequest(t, func(t *testing.T, row *api.Row, req kmsg.Request) {
		if !row.HasSize() {
			t.Fatal("the row has no size")
		}
		if !row.IsListing() {
			return
		}
		empty := kmsg.RequestForKey(req.Key())
		empty.SetVersion(req.GetVersion())
		for _, r := range []kmsg.Request{req, empty} {
			body, elements := r.AppendTo(nil), 0
			apitest.Walk(r, func(field string, v reflect.Value) {
				if v.Kind() == reflect.Slice && field != "AcknowledgeTypes" {
					elements += v.Len()
				}
			})
			unread := row.Unread(r.GetVersion(), r.IsFlexible(), body)
			counted := row.Elements(kmsg.Key(r.Key()), r.GetVersion(), body, 1000)
			// Fetch alone has tagged fields, which count as well.
			if unread != 0 || counted < elements || counted > elements && kmsg.Key(r.Key()) != kmsg.Fetch {
				t.Errorf("%d bytes were left, and %d of %d elements counted", unread, counted, elements)
			}
		}
	})
}

func TestAListCountsAsLongAsItClaimsToBe(t *testing.T) {
	for version, body := range map[int16][]byte{4: kbin.AppendInt32(nil, 1<<30), 5: kbin.AppendUvarint(nil, 1<<30+1)} {
		if n := api.Of(kmsg.DescribeGroups).Elements(kmsg.DescribeGroups, version, body, 10); n != 1<<30 {
			t.Errorf("v%d has %d elements", version, n)
		}
	}
}
