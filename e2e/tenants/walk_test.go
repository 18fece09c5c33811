package tenants

import (
	"bytes"
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/engine/api/apitest"
	"github.com/sluice/sluice/nativewire"
	"github.com/sluice/sluice/registry/rest"
)

// secret is in the data, and in some names, of all that is not acme's. No request has it.
const secret = "classified"

func TestNoRequestReachesAnotherTenant(t *testing.T) {
	t.Parallel()
	walkEverything(t, start(t, nil, "acme", "globex"))
}

// walkEverything sends every request that the server offers, as a tenant's owner. No
// reply may show anything of another tenant or of the outside, and those must not change.
func walkEverything(t *testing.T, s server) {
	furnish(s, "globex")
	furnish(s, "admin")
	s.write("acme", "orders", "acme's own")
	w := walker{server: s, before: inventory(s)}
	w.topicID = must(s.admin("globex").ListTopics(harness.Context(t), secret))[secret].ID
	contains(t, w.before, "globex."+secret, "User:globex."+secret)

	// Once acme has made things of its own that are called globex, that word tells nothing.
	w.guesses, w.foreign = []string{"orders", "", "*", "x)|(.*", ".*"}, []string{secret, "acme.", string(w.topicID[:]), "globex"}
	w.walk()
	w.guesses, w.foreign = []string{"globex.orders", "globex.orders-queue", "globex", "../globex.orders"}, w.foreign[:3]
	w.walk()
	equal(t, inventory(s), w.before)
}

// furnish makes one of everything, once under a name that acme has too and once under a secret one.
func furnish(s server, owner string) {
	ctx := harness.Context(s.t)
	for _, name := range []string{"orders", secret} {
		s.write(owner, name, secret)
		var offsets kadm.Offsets
		offsets.Add(kadm.Offset{Topic: name, At: 1, LeaderEpoch: -1, Metadata: secret})
		check(s.t, s.admin(owner).CommitAllOffsets(ctx, name, offsets))
		s.startQueue(owner, name+"-queue", name)
		producer := s.kafka(owner, kgo.TransactionalID(name), kgo.TransactionTimeout(10*time.Minute))
		check(s.t, producer.BeginTransaction())
		check(s.t, producer.ProduceSync(ctx, &kgo.Record{Topic: name, Value: []byte(secret)}).FirstErr())
		contains(s.t, s.http(owner, "POST /subjects/"+name+"/versions", schemaOf(secret)), "200 ")
	}
	contains(s.t, s.http(owner, "POST /subjects/:."+secret+":orders/versions", schemaOf(secret)), "200 ")
	harness.Poll(s.t, s.kafka(owner, kgo.ConsumerGroup(secret+"-live"), kgo.ConsumeTopics(secret), kgo.ClientID(secret), kgo.DisableAutoCommit()), 1)
	user := secret + "-of-" + owner
	s.run(owner, "user set "+user)
	s.run(owner, "acl add "+user+" --operation read --topic "+secret)
	s.run(owner, "quota set user="+user+" request_rate=1000")
	s.topics(user) // Its connection and its budget now show in the console.
}

// inventory describes all that is not acme's, as the superuser sees it.
func inventory(s server) string {
	ctx, admin := harness.Context(s.t), s.admin("admin")
	foreign := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "acme.") })
	}
	topics, groups := foreign(must(admin.ListTopics(ctx)).Names()), foreign(must(admin.ListGroups(ctx)).Groups())
	lines := []string{fmt.Sprint(topics, groups, must(admin.ListStartOffsets(ctx, topics...)), must(admin.ListEndOffsets(ctx, topics...)))}
	for _, group := range groups {
		if strings.HasSuffix(group, "-queue") {
			lines = append(lines, fmt.Sprint(must(admin.DescribeShareGroupOffsets(ctx, group))))
			continue
		}
		lines = append(lines, fmt.Sprint(must(admin.FetchOffsets(ctx, group))))
	}
	for _, txn := range must(admin.ListTransactions(ctx, nil, nil)).Sorted() {
		lines = append(lines, fmt.Sprint(txn.TxnID, txn.State))
	}
	for _, command := range []string{"user list", "acl list", "quota list", "tenant describe globex"} {
		for line := range strings.Lines(s.run("admin", command)) {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	for _, request := range []string{"GET /schemas", "GET /config", "GET /mode"} {
		lines = append(lines, s.http("globex", request, ""))
	}
	lines = append(lines, s.http("admin", "GET /subjects/orders/versions/latest", ""), s.http("admin", "GET /config", ""))
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool {
		return strings.Contains(line, "acme.") || strings.HasPrefix(line, "__sluice_") || strings.HasPrefix(line, "Connections")
	}), "\n")
}

type walker struct {
	server
	before string
	// topicID is that of one of globex's topics, and stands wherever a request has an id.
	topicID [16]byte
	// guesses stand wherever a request has a name, and foreign is what no reply may have.
	guesses, foreign []string
}

func (w walker) walk() {
	w.walkHTTP()
	w.walkNative()
	w.walkKafka()
}

// ownLogin matches where a member is rightly told its own prefix: in its description, whose login name is the
// full one, and in the console's description of its tenant.
var ownLogin = regexp.MustCompile(`(?s)(login.{1,3}|"prefix":")acme\.`)

// inspect fails for a reply with anything that its request did not have already.
func (w walker) inspect(what string, request, reply []byte) {
	w.t.Helper()
	// A message about the empty group has the prefix alone, which looks like the end of a sentence and stays.
	reply = bytes.ReplaceAll(reply, []byte("Group acme. "), nil)
	reply = ownLogin.ReplaceAll(reply, nil)
	for _, foreign := range w.foreign {
		if bytes.Contains(reply, []byte(foreign)) && !bytes.Contains(request, []byte(foreign)) {
			w.t.Fatalf("%s: the reply has %q:\n%.300q", what, foreign, reply)
		}
	}
}

func (w walker) walkHTTP() {
	routes := append(rest.Routes(), "DELETE /contexts/{subject}", "GET /", "GET /metrics", "GET /healthz", "GET /readyz", "GET /console/")
	for _, page := range []string{"activity", "clients", "quotas", "topics", "topic", "partitions", "groups", "records", "record", "download", "search", "schemas", "schema", "address"} {
		routes = append(routes, "GET /console/api/"+page)
	}
	for page := range strings.FieldsSeq("session server group group/offsets group/members group/reset topic/configs topic/rights tenants tenant tenant/members limits audit") {
		routes = append(routes, "GET /console/api/"+page)
	}
	// Reads come first, while there is something of acme's own to find.
	slices.SortStableFunc(routes, func(a, b string) int { return strings.Index(b, "GET") - strings.Index(a, "GET") })
	_, guid, _ := strings.Cut(w.http("globex", "GET /subjects/orders/versions/1", ""), `"guid":"`)
	for _, route := range routes {
		for id, guess := range append([]string{":*:", ":*:orders"}, w.guesses...) {
			escaped := url.PathEscape(guess)
			path := strings.NewReplacer("{subject}", escaped, "{id}", fmt.Sprint(id+1), "{version}", "latest", "{guid}", guid[:36]).Replace(route)
			query := strings.ReplaceAll("?subject=@&subjectPrefix=@&name=@&topic=@&partition=0&offset=0&tenant=@&to=first&deleted=true&format=resolved", "@", escaped)
			body := fmt.Sprintf(`{"schema": "\"int\"", "references": [{"name": "r", "subject": %q, "version": 1}], "compatibility": "NONE", "mode": "READWRITE"}`, guess)
			for _, request := range []string{path, path + query} {
				w.inspect(request, []byte(request+body), []byte(w.http("acme", request, body)))
			}
		}
	}
}

func (w walker) walkNative() {
	for _, guess := range w.guesses {
		conn := w.native("acme")
		for _, req := range nativewire.Requests() {
			kind := nativewire.RequestName(req)
			if strings.Contains(kind, "Authenticate") || strings.HasPrefix(kind, "Scram") {
				continue
			}
			// A request that names nothing often asks for all, so it goes first.
			for _, named := range []bool{false, true} {
				apitest.Walk(req, func(field string, v reflect.Value) {
					if named || field == "Durability" {
						fillNative(field, v, guess)
					}
				})
				frame := nativewire.AppendRequest(nil, req)
				conn.Send(frame)
				w.inspect(fmt.Sprintf("%s of %q", kind, guess), frame, conn.ReadFrame())
			}
		}
		for id := range int32(5) {
			conn.Send(nativewire.AppendRequest(nil, &nativewire.GetSchema{ID: id}))
			w.inspect("GetSchema", nil, conn.ReadFrame())
		}
	}
}

func fillNative(field string, v reflect.Value, guess string) {
	switch {
	case field == "EntityType":
		v.SetString("user")
	case field == "Durability":
		v.SetUint(uint64(nativewire.Sync))
	case v.Kind() == reflect.String:
		v.SetString(guess)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case field == "MaxMessages" || field == "MaxBytes":
		v.Set(reflect.ValueOf(1000).Convert(v.Type()))
	}
}
