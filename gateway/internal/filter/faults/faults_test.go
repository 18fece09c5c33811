package faults

import (
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/api/apitest"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/nativewire"
)

// agreeable is an engine's session that answers everything with no error.
type agreeable struct{}

func (agreeable) Close() {}

func (agreeable) Submit(r *engine.Request) {
	resp := api.EmptyReply(r.Body)
	switch resp := resp.(type) { // These have their topics inside their groups.
	case *kmsg.OffsetFetchResponse:
		resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: "x"}}
	case *kmsg.DescribeShareGroupOffsetsResponse:
		resp.Groups = []kmsg.DescribeShareGroupOffsetsResponseGroup{{GroupID: "x"}}
	}
	r.Done(engine.Result{Response: resp})
}

func newTable() *Table { return NewTable(true, false, slog.New(slog.DiscardHandler)) }

func open(table *Table) engine.Session {
	return New(table, func(id api.TopicID) (string, bool) { return "x", id != api.TopicID{} }).Wrap(&filter.Client{Protocol: quota.Kafka}, agreeable{})
}

// naming returns a request in which every name is "x", and every config belongs to a thing of that kind.
func naming(key kmsg.Key, version int16, kind kmsg.ACLResourceType) kmsg.Request {
	configured := map[kmsg.ACLResourceType]kmsg.ConfigResourceType{api.Topic: kmsg.ConfigResourceTypeTopic, api.Group: kmsg.ConfigResourceTypeGroupConfig}
	return apitest.Fill(kmsg.RequestForKey(key.Int16()), version, func(field string, v reflect.Value) {
		switch {
		case v.Kind() == reflect.String:
			v.SetString("x")
		case v.Type() == reflect.TypeFor[api.TopicID]():
			v.Set(reflect.ValueOf(api.TopicID{1}))
		case v.Type() == reflect.TypeFor[kmsg.ConfigResourceType]():
			v.SetInt(int64(configured[kind]))
		}
	})
}

func TestEveryVersionOfEveryRequestShowsAnError(t *testing.T) {
	for _, key := range apitest.Keys() {
		if slices.Contains(beforeLogin, key) {
			continue
		}
		for kind, f := range map[kmsg.ACLResourceType]fault.Fault{api.Cluster: {}, api.Topic: {Topic: "x"}, api.Group: {Group: "x"}} {
			f.Request, f.Error = strings.ToUpper(key.Name()), "request-timed-out"
			table := newTable()
			_, refusal := table.Add(nil, f)
			for version := range kmsg.RequestForKey(key.Int16()).MaxVersion() + 1 {
				req, isNamed := naming(key, version, kind), kind == api.Cluster
				api.Of(key).RequestNames(req, func(name api.Name) { isNamed = isNamed || name.Kind == kind })
				if isNamed != (refusal == nil) {
					t.Fatalf("%s v%d: that it names a %v is %v, and the fault got %v", key.Name(), version, kind, isNamed, refusal)
				}
				if !isNamed || key == kmsg.DescribeLogDirs && version < 3 { // That reply has no place for an error.
					continue
				}
				result, err := engine.Call(t.Context(), open(table), "", req)
				if err != nil || !result.Injected || result.Response.GetVersion() != version || !slices.Contains(apitest.Codes(result.Response), kerr.RequestTimedOut.Code) {
					t.Errorf("%s v%d by %v: got %+v and %v", key.Name(), version, kind, result, err)
				}
			}
		}
	}
}

func TestEachNativeNameIsARequest(t *testing.T) {
	for name := range nativeRequests {
		if !slices.ContainsFunc(nativewire.Requests(), func(r nativewire.Request) bool { return nativewire.RequestName(r) == name }) {
			t.Errorf("there is no native request %s", name)
		}
	}
}

func TestAFaultThatCannotWorkIsRefused(t *testing.T) {
	for cause, f := range map[string]fault.Fault{
		"needs an effect":                      {Request: "Produce"},
		"disconnect, throttle 1s":              {Disconnect: true, Throttle: time.Second},
		"did you mean OffsetCommit?":           {Request: "OfsetCommit", Disconnect: true},
		"does not offer Vote":                  {Request: "vote", Disconnect: true},
		"comes before a login":                 {Request: "ApiVersions", Disconnect: true},
		"answers Ping by itself":               {Request: "Ping", Disconnect: true},
		"did you mean NOT_LEADER_OR_FOLLOWER?": {Error: "NOT_LEADER_OR_FOLOWER"},
		`"0" is not the name or number`:        {Error: "0"},
		`"999" is not the name or number`:      {Error: "999"},
		"Heartbeat names no topic":             {Request: "Heartbeat", Topic: "t", Disconnect: true},
		"Fetch names no group":                 {Request: "Fetch", Group: "g", Disconnect: true},
		"Read stores nothing":                  {Request: "Read", LoseReply: true},
		"takes a heartbeat":                    {Request: "Produce", Rebalance: true},
		"not by a topic":                       {Topic: "t", Rebalance: true},
		"times is -1":                          {Disconnect: true, Times: -1},
		"the probability is 50":                {Disconnect: true, Probability: 50},
		"a seed needs a probability":           {Disconnect: true, Seed: 1},
		"the delay is -1s":                     {Delay: -time.Second},
		"the throttle is 1m0s":                 {Throttle: time.Minute},
		"at most 255 bytes":                    {Disconnect: true, Group: strings.Repeat("g", 256)},
		"logins are off":                       {Disconnect: true, User: "alice"},
		"is never hit":                         {Disconnect: true, ClientID: fault.ManagerID},
		"'*'":                                  {Disconnect: true, Topic: "orders*"},
	} {
		if _, err := newTable().Add(nil, f); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q in it", err, cause)
		}
	}
}

func TestEachTenantHasItsOwnLimit(t *testing.T) {
	table, acme := newTable(), tenant.New("acme", tenant.Record{Prefix: "acme."})
	for i := range maxFaults + 1 {
		for _, home := range []*tenant.Tenant{acme, nil} {
			if _, err := table.Add(home, fault.Fault{ID: fmt.Sprint(i), Disconnect: true}); (err != nil) != (i == maxFaults) {
				t.Fatalf("fault %d of %q: %v", i, home.Name(), err)
			}
		}
	}
}

func TestHitsDoNotFloodTheLog(t *testing.T) {
	log := new(strings.Builder)
	table := NewTable(true, false, slog.New(slog.NewTextHandler(log, nil)))
	if _, err := table.Add(nil, fault.Fault{Error: "NOT_COORDINATOR"}); err != nil {
		t.Fatal(err)
	}
	session := open(table)
	for range 500 {
		if _, err := engine.Call(t.Context(), session, "", &kmsg.HeartbeatRequest{}); err != nil {
			t.Fatal(err)
		}
	}
	faults, _ := table.List(nil, "")
	if lines := strings.Count(log.String(), "a fault hit"); lines == 0 || lines > 20 || faults[0].Hits != 500 {
		t.Errorf("%d hits took %d lines", faults[0].Hits, lines)
	}
}
