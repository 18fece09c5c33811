package faults

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/internal/fault"
)

const password = "pass"

// operator uses a server as a user, or with no login for "".
type operator struct {
	*testing.T
	server *harness.Server
	user   string
}

func (o operator) as(user string) operator { return operator{o.T, o.server, user} }

// run checks a command's exit code, and returns all that it prints. It is given no HTTP address that works.
func (o operator) run(code int, command string, wanted ...string) string {
	o.Helper()
	env := []string{"SLUICE_URL=http://" + o.server.Addr, "SLUICE_USER=" + o.user, "SLUICE_PASSWORD=" + password, "SLUICE_NEW_PASSWORD=" + password}
	out := harness.Run(o, o.server.Command(o, env, append(strings.Fields(command), "--timeout", harness.Patience.String())...), "x\n")
	if out.Code != code {
		o.Fatalf("%s: got %+v, want code %d", command, out, code)
	}
	o.contains(command, out.Stdout+out.Stderr, wanted...)
	return out.Stdout
}

func (o operator) contains(what, text string, wanted ...string) {
	o.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			o.Fatalf("%s: got %q, want %q in it", what, text, want)
		}
	}
}

// http takes a method and a path, and headers as name, value. It returns the status and the body.
func (o operator) http(request, body string, headers ...string) string {
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequestWithContext(harness.Context(o), method, "http://"+o.server.HTTPAddr+path, strings.NewReader(body)))
	if o.user != "" {
		req.SetBasicAuth(o.user, password)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		o.Fatal(err)
	}
	defer resp.Body.Close()
	return fmt.Sprint(resp.StatusCode, " ", strings.TrimSpace(string(must(io.ReadAll(resp.Body)))))
}

func (o operator) hits() (hits []int) {
	var faults []fault.Fault
	if err := json.Unmarshal([]byte(o.run(0, "fault list --json")), &faults); err != nil {
		o.Fatal(err)
	}
	for _, f := range faults {
		hits = append(hits, f.Hits)
	}
	return hits
}

func TestFaultsAreRefusedByDefault(t *testing.T) {
	t.Parallel()
	o := operator{T: t, server: harness.Start(t, harness.Options{})}
	for _, command := range []string{"fault add --disconnect", "fault list", "fault clear"} {
		o.run(1, command, "allow_faults", "SLUICE_ALLOW_FAULTS=true")
	}
	for _, request := range []string{"GET /api/faults", "POST /api/faults", "DELETE /api/faults"} {
		o.contains(request, o.http(request, `{"disconnect": true}`), "403", "allow_faults")
	}
}

func TestTheCommands(t *testing.T) {
	t.Parallel()
	o := operator{T: t, server: harness.Start(t, harness.Options{Env: []string{allow}})}
	o.run(0, "topic create orders")
	id := strings.TrimSpace(o.run(0, "fault add --request Produce --topic orders --error NOT_LEADER_OR_FOLLOWER --times 3"))
	o.run(0, "produce orders")
	equal(t, "the list", strings.Fields(o.run(0, "fault list"))[5:], "["+id+" Produce, topic orders error NOT_LEADER_OR_FOLLOWER 3 0]")
	o.contains("the log", o.server.Log(), "added a fault", "a fault hit a request")
	o.run(0, "fault clear "+id)
	o.run(3, "fault clear "+id, "there is no fault")
	o.run(2, "fault add --request Prodcue --disconnect", "did you mean Produce?")
	o.run(2, "fault add --disconnect --times 0", "never hit")
	o.run(2, "fault add --disconnect --topic=", "--topic is empty")
	o.run(0, "audit --action fault.*", "fault.add", "fault.clear", "NOT_LEADER_OR_FOLLOWER")

	for _, everything := range []string{"--disconnect", "--delay 1h", "--error -1"} {
		o.run(0, "fault add "+everything)
	}
	o.contains("the console", o.http("GET /console/api/topics", ""), "200", "orders")
	equal(t, "hits", o.hits(), "[0 0 0]")
	o.run(0, "fault clear")
	equal(t, "hits", o.hits(), "[]")

	o.run(0, "fault add --disconnect")
	o.run(6, "topic list", "sluice fault list")
	o.server.Restart(t)
	equal(t, "hits after a restart", o.hits(), "[]")
}

func TestOverHTTP(t *testing.T) {
	t.Parallel()
	o := operator{T: t, server: harness.Start(t, harness.Options{Env: []string{allow}})}
	added := o.http("POST /api/faults", "\uFEFF"+`{"request": "produce", "error": 6, "delay": "1500ms", "times": 2}`+"\r\n")
	o.contains("the answer", added, "201", `"request":"Produce"`, `"error":"NOT_LEADER_OR_FOLLOWER"`, `"delay":"1.5s"`, `"hits":0`)
	fields := strings.TrimPrefix(added, "201 ")
	equal(t, "the list", o.http("GET /api/faults", ""), "200 ["+fields+"]")
	equal(t, "the sign", o.http("GET /console/api/faults", ""), `200 {"active":1}`)

	for body, cause := range map[string]string{
		`{"topics": "a", "disconnect": true}`: `unknown field \"topics\"`,
		`{"delay": 500}`:                      "must be a duration",
		`{"disconnect": true, "times": "3"}`:  "times cannot be a JSON string",
		`{"disconnect": true, "times": 0}`:    "never hit",
		`{}`:                                  "needs an effect",
		`request=Produce`:                     "not a fault in JSON",
	} {
		o.contains(body, o.http("POST /api/faults", body), "400", cause)
	}
	for _, request := range []string{"POST /api/faults", "DELETE /api/faults", "GET /api/faults"} {
		o.contains(request, o.http(request, `{"disconnect": true}`, "Origin", "http://elsewhere.example"), "403")
		o.contains(request, o.http(request, `{"disconnect": true}`, "Sec-Fetch-Site", "cross-site"), "403")
	}
	o.contains("an unknown id", o.http("DELETE /api/faults/none", ""), "404")
	equal(t, "hits", o.hits(), "[0]")
	equal(t, "clearing", o.http("DELETE /api/faults", ""), "204 ")
	equal(t, "the list", o.http("GET /api/faults", ""), "200 []")
}

func TestRightsAndTenants(t *testing.T) {
	t.Parallel()
	admin := operator{t, harness.Start(t, harness.Options{Env: []string{allow, "SLUICE_ADMIN_PASSWORD=" + password}}), "admin"}
	acme, globex, reader := admin.as("acme"), admin.as("globex"), admin.as("reader")
	for _, owner := range []operator{acme, globex} {
		if err := admin.server.AddTenant(harness.Context(t), owner.user, password); err != nil {
			t.Fatal(err)
		}
	}
	admin.run(0, "user set reader")
	for _, command := range []string{"fault add --disconnect", "fault list", "fault clear"} {
		reader.run(5, command, "the right to alter the cluster")
	}
	for _, request := range []string{"GET /api/faults", "POST /api/faults", "DELETE /api/faults"} {
		reader.contains(request, reader.http(request, `{"disconnect": true}`), "403", "the right to alter the cluster")
		reader.contains(request, reader.as("").http(request, `{"disconnect": true}`), "401")
	}

	login := admin.server.Command(t, []string{"SLUICE_USER=", "SLUICE_PASSWORD=" + password}, "fault", "add", "--user", "admin", "--json", "--delay", "1ms")
	admin.contains("--user as a match", harness.Run(t, login, "").Stderr, "for every user", "--for-user admin")
	admin.run(0, "fault clear")

	const refuse = "fault add --request Produce --error INVALID_RECORD"
	acme.run(0, refuse+" --topic orders")
	acme.run(0, refuse+" --for-user admin")
	outside := strings.TrimSpace(admin.run(0, refuse+" --for-user globex.globex --times 1"))
	acme.run(1, "produce orders", "INVALID_RECORD")
	acme.run(0, "produce other")
	admin.run(0, "produce orders")
	admin.run(0, "produce acme.orders")
	globex.run(1, "produce orders", "INVALID_RECORD")
	globex.run(0, "produce orders")
	equal(t, "hits", [][]int{acme.hits(), globex.hits(), admin.hits()}, "[[1 0] [] [1 0 1]]")
	equal(t, "the sign", globex.http("GET /console/api/faults", ""), `200 {"active":0}`)

	acme.run(3, "fault clear "+outside)
	globex.run(0, "fault clear")
	admin.run(0, "fault list", "topic orders, tenant acme")
	acme.run(0, "fault clear")
	equal(t, "hits", admin.hits(), "[1]")
}
