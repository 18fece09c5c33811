package ephemeral

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

const topic = "orders"

func reset(t testing.TB, server *harness.Server) {
	t.Helper()
	if status, answer := call(t, "POST", "http://"+server.HTTPAddr+"/api/reset", ""); status != http.StatusNoContent {
		t.Fatalf("the reset got %d: %s", status, answer)
	}
}

func produce(t testing.TB, client *kgo.Client, values ...string) {
	t.Helper()
	for _, value := range values {
		must(t, client.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
	}
}

// asUser returns a function that runs a client command under a login, and expects an exit code.
func asUser(t *testing.T, server *harness.Server, user string) func(code int, stdin string, args ...string) string {
	return func(code int, stdin string, args ...string) string {
		t.Helper()
		env := []string{"SLUICE_USER=" + user, "SLUICE_PASSWORD=" + password, "SLUICE_NEW_PASSWORD=" + password}
		got := harness.Run(t, server.Command(t, env, args...), stdin)
		if got.Code != code {
			t.Fatalf("%s: %v: %+v", user, args, got)
		}
		return got.Stdout + got.Stderr
	}
}

const password = "a-long-password"

var withLogins = []string{"SLUICE_ADMIN_PASSWORD=" + password}

func basic(user string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func TestResetNeedsTheRightAndLeavesNothing(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Ephemeral: true, Env: withLogins})
	url, admin := "http://"+server.HTTPAddr, asUser(t, server, "admin")
	listings := func() (all string) {
		for _, kind := range []string{"topic", "group", "user", "acl", "quota", "tenant", "schema"} {
			all += admin(0, "", kind, "list")
		}
		return all
	}
	empty := listings()
	admin(0, "", "topic", "create", topic)
	admin(0, "first\n", "produce", topic)
	admin(0, "", "consume", topic, "--group", "billing")
	admin(0, `"string"`, "schema", "register", "orders-value", "-", "--type", "avro")
	admin(0, "", "tenant", "set", "team")
	admin(0, password, "user", "set", "owner", "--tenant", "team", "--owner", "--new-password-file", "-")
	admin(0, password, "user", "set", "alice", "--new-password-file", "-")
	admin(0, "", "quota", "set", "user=alice", "producer_byte_rate=1000000")

	for _, route := range [][2]string{{"POST", "/api/reset"}, {"PUT", "/api/advertise"}} {
		for _, refused := range []struct {
			status  int
			headers []string
		}{
			{http.StatusUnauthorized, nil},
			{http.StatusForbidden, []string{"Authorization", basic("alice")}},
			{http.StatusForbidden, []string{"Authorization", basic("owner")}},
			{http.StatusForbidden, []string{"Authorization", basic("admin"), "Origin", "http://other.example"}},
			{http.StatusForbidden, []string{"Authorization", basic("admin"), "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document"}},
		} {
			if status, answer := call(t, route[0], url+route[1], server.Addr, refused.headers...); status != refused.status {
				t.Errorf("%v with %v got %d: %s", route, refused.headers, status, answer)
			}
		}
		if status, _ := call(t, "GET", url+route[1], "", "Authorization", basic("admin")); status != http.StatusMethodNotAllowed {
			t.Errorf("a link to %s got %d", route[1], status)
		}
	}
	alice := asUser(t, server, "alice")
	alice(harness.ExitDenied, "", "reset")
	if got := admin(0, "", "consume", topic); got != "first\n" {
		t.Fatalf("after the refusals the topic holds %q", got)
	}

	admin(0, "", "acl", "add", "alice", "--cluster", "--operation", "alter")
	alice(0, "", "reset")
	if got := listings(); got != empty {
		t.Errorf("after the reset the server has:\n%s", got)
	}
	if trail := admin(0, "", "audit", "--action", "server.reset"); !strings.Contains(trail, "alice") {
		t.Errorf("the trail has %q", trail)
	}
}

// stateFile writes one, with the seed orders.txt beside it.
func stateFile(t testing.TB, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "kafka.toml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	must(t, os.WriteFile(filepath.Join(filepath.Dir(path), "orders.txt"), []byte("first order\n"), 0o600))
	return path
}

const seededTopic = `
[[topics]]
name = "orders"
seed = "orders.txt"
`

func TestResetReturnsToTheFileAsItWasRead(t *testing.T) {
	t.Parallel()
	path := stateFile(t, seededTopic+`
[[users]]
name = "alice"
password_env = "ALICE_PASSWORD"

[[schemas]]
subject = "orders-key"
type = "avro"
text = '"string"'
`)
	server := harness.Start(t, harness.Options{Ephemeral: true, Args: []string{"--apply", path}, Env: append(withLogins, "ALICE_PASSWORD="+password)})
	must(t, os.Remove(path))
	admin := asUser(t, server, "admin")
	state := func() string { return admin(0, "", "export") + admin(0, "", "consume", topic) }
	before := state()
	admin(0, "second order\n", "produce", topic)
	admin(0, "", "topic", "grow", topic, "4")
	admin(0, "", "user", "delete", "alice")
	admin(0, "", "schema", "delete", "orders-key")
	admin(0, "", "reset")
	if after := state(); after != before || !strings.HasSuffix(after, "\nfirst order\n") {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestOtherServersRefuse(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	got := harness.Run(t, server.Command(t, nil, "reset"), "")
	if got.Code != 1 || !strings.Contains(got.Stderr, "--ephemeral") {
		t.Errorf("a reset: %+v", got)
	}
	if status, answer := call(t, "PUT", "http://"+server.HTTPAddr+"/api/advertise", server.Addr); status != http.StatusConflict {
		t.Errorf("a new address got %d: %s", status, answer)
	}
}

func TestResetEndsTransactions(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Ephemeral: true})
	producer := server.Kafka(t, kgo.TransactionalID("billing"), kgo.AllowAutoTopicCreation())
	must(t, producer.BeginTransaction())
	produce(t, producer, "open")
	reset(t, server)
	if err := producer.EndTransaction(harness.Context(t), kgo.TryCommit); err == nil {
		t.Error("a transaction was committed without its records")
	}
	listed, err := kadm.NewClient(server.Kafka(t)).ListTransactions(harness.Context(t), nil, []string{"Ongoing", "CompleteCommit"})
	if err != nil || len(listed) > 0 {
		t.Errorf("the transactions are %v, %v", listed, err)
	}
}

func TestRequestsWaitOutResets(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Ephemeral: true})
	var callers sync.WaitGroup
	for _, route := range [][2]string{{"POST", "/api/reset"}, {"POST", "/api/reset"}, {"GET", "/readyz"}, {"GET", "/subjects"}} {
		callers.Go(func() {
			for range 20 {
				if status, answer := call(t, route[0], "http://"+server.HTTPAddr+route[1], ""); status/100 != 2 {
					t.Errorf("%v got %d: %s", route, status, answer)
				}
				harness.Dial(t, server.Addr)
			}
		})
	}
	callers.Wait()
}

func TestAdvertisedAddressOutlastsAReset(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Ephemeral: true})
	url := "http://" + server.HTTPAddr + "/api/advertise"
	for _, bad := range []string{"", "localhost", "0.0.0.0:9092", "localhost:0", "SSL://localhost:9092", `{"address":"localhost:9092"}`, `"localhost:9092"`} {
		if status, answer := call(t, "PUT", url, bad); status != http.StatusBadRequest {
			t.Errorf("%q got %d: %s", bad, status, answer)
		}
	}
	if status, answer := call(t, "PUT", url, "PLAINTEXT://localhost:32768\r\n"); status != http.StatusNoContent {
		t.Fatalf("got %d: %s", status, answer)
	}
	for range 2 {
		brokers := harness.Dial(t, server.Addr).Kafka(&kmsg.MetadataRequest{Version: 9}).(*kmsg.MetadataResponse).Brokers
		if brokers[0].Host != "localhost" || brokers[0].Port != 32768 {
			t.Errorf("clients are told %+v", brokers)
		}
		reset(t, server)
	}
}
