package console

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

// page makes requests as the console's script does.
type page struct {
	t      *testing.T
	addr   string
	cookie *http.Cookie
	key    string
}

type reply struct {
	status int
	body   string
	header http.Header
}

// ask takes a route such as "GET session", and headers as pairs. A header with no value is left out.
func (p page) ask(route, body string, headers ...string) reply {
	p.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/console/api/" + path
	}
	req, _ := http.NewRequestWithContext(harness.Context(p.t), method, "http://"+p.addr+path, strings.NewReader(body))
	headers = append([]string{"X-Requested-With", "sluice-console", "Sluice-Session", p.key}, headers...)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	if p.cookie != nil {
		req.AddCookie(p.cookie)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, string(data), resp.Header}
}

func (p page) gets(status int, route, body string, headers ...string) reply {
	p.t.Helper()
	got := p.ask(route, body, headers...)
	if got.status != status {
		p.t.Fatalf("%s %s with %q got %d, want %d: %s", route, body, headers, got.status, status, got.body)
	}
	return got
}

func (s site) logIn(user string, headers ...string) page {
	s.t.Helper()
	p := page{t: s.t, addr: s.HTTPAddr}
	got := p.gets(http.StatusOK, "POST session", fmt.Sprintf(`{"user": %q, "password": %q}`, user, password), headers...)
	var given struct{ Key string }
	cookie, err := http.ParseSetCookie(got.header.Get("Set-Cookie"))
	if err != nil || json.Unmarshal([]byte(got.body), &given) != nil {
		s.t.Fatalf("%+v: %v", got, err)
	}
	p.cookie, p.key = cookie, given.Key
	return p
}

func startWithLogins(t *testing.T, args []string, env ...string) site {
	return site{harness.Start(t, harness.Options{Args: args, Env: append(env, "SLUICE_ADMIN_PASSWORD="+password)}), t}
}

// prints checks what a command says, with single spaces.
func (s site) prints(line string, texts ...string) {
	s.t.Helper()
	got := strings.Join(strings.Fields(s.admin("", line)), " ")
	for _, text := range texts {
		if !strings.Contains(got, text) {
			s.t.Fatalf("sluice %s printed no %q:\n%s", line, text, got)
		}
	}
}

func TestASessionNeedsBothHalvesAndItsOwnOrigin(t *testing.T) {
	t.Parallel()
	s := startWithLogins(t, nil)
	p := s.logIn("admin")
	if c := p.cookie; !c.HttpOnly || c.SameSite != http.SameSiteStrictMode || c.Secure {
		t.Errorf("the cookie is %v", c)
	}
	if c := s.logIn("admin", "Origin", "https://sluice.example", "Sec-Fetch-Site", "same-origin").cookie; !c.Secure || !strings.HasPrefix(c.Name, "__Host-") {
		t.Errorf("behind a proxy with TLS, the cookie is %v", c)
	}
	page{t, p.addr, nil, p.key}.gets(http.StatusUnauthorized, "GET topics", "")
	refused := page{t, p.addr, p.cookie, ""}.gets(http.StatusUnauthorized, "GET topics", "")
	program := page{t: t, addr: p.addr}.gets(http.StatusUnauthorized, "GET topics", "", "X-Requested-With", "")
	if ofPage, ofProgram := refused.header.Get("Www-Authenticate"), program.header.Get("Www-Authenticate"); strings.Contains(ofPage, "Basic") || !strings.Contains(ofProgram, "Basic") {
		t.Errorf("the page is offered %s, and a program %s", ofPage, ofProgram)
	}
	for _, foreign := range [][]string{{"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}, {"Host", "rebound.example"}} {
		for _, route := range []string{"POST topics", "POST session", "DELETE session"} {
			p.gets(http.StatusForbidden, route, `{"name": "forged"}`, foreign...)
		}
	}

	p.gets(http.StatusUnauthorized, "POST session", `{"user": "admin", "password": "a guess"}`)
	p.gets(http.StatusBadRequest, "POST session", `{"token": "a token"}`)
	p.gets(http.StatusNoContent, "DELETE session", "")
	s.Restart(t)
	p.gets(http.StatusUnauthorized, "GET topics", "")
	s.prints("audit --by admin", "login ok", "login failed", "logout ok")
}

func TestSessionsEndWithTheirUsersOnEveryGateway(t *testing.T) {
	t.Parallel()
	cluster := []string{"--upstream", fakeCluster(t)}
	s, other := startWithLogins(t, cluster), startWithLogins(t, cluster)
	s.admin("", "tenant set acme")
	for user, changes := range map[string][]string{
		"deleted": {"user delete deleted --yes", "user set deleted"},
		"changed": {"user set changed"},
		"member":  {"tenant delete acme --yes"},
	} {
		create := "user set " + user
		if user == "member" {
			create += " --tenant acme"
		}
		s.admin("", create)
		p := s.logIn(user)
		p.addr = other.HTTPAddr
		p.gets(http.StatusOK, "GET session", "")
		for _, change := range changes {
			next := password
			if user == "changed" {
				next = "another password"
			}
			env := []string{"SLUICE_USER=admin", "SLUICE_PASSWORD=" + password, "SLUICE_NEW_PASSWORD=" + next}
			if got := harness.Run(t, other.Command(t, env, strings.Fields(change)...), ""); got.Code != 0 {
				t.Fatalf("%s: %+v", change, got)
			}
		}
		p.gets(http.StatusUnauthorized, "GET topics", "")
	}

	// Admin's password is a setting, and so differs from one gateway to another while it is being changed.
	p := s.logIn("admin")
	p.addr = other.HTTPAddr
	p.gets(http.StatusOK, "GET session", "")
	p.addr = harness.Start(t, harness.Options{Args: cluster, Env: []string{"SLUICE_ADMIN_PASSWORD=another password"}}).HTTPAddr
	p.gets(http.StatusUnauthorized, "GET session", "")
}

func TestARestoreBringsNoSessionBack(t *testing.T) {
	t.Parallel()
	s := startWithLogins(t, nil)
	p := s.logIn("admin")
	backup := s.Backup(t)
	p.gets(http.StatusNoContent, "DELETE session", "")
	s.Restore(t, backup)
	p.gets(http.StatusUnauthorized, "GET session", "")
}

func TestSessionsExpire(t *testing.T) {
	t.Parallel()
	for setting, route := range map[string]string{"IDLE_TIMEOUT": "GET topics", "LIFETIME": "PUT session"} {
		p := startWithLogins(t, nil, "SLUICE_CONSOLE_SESSION_"+setting+"=1s").logIn("admin")
		harness.Eventually(t, "the session to end despite "+route, func() bool {
			time.Sleep(20 * time.Millisecond)
			return p.ask(route, "").status == http.StatusUnauthorized
		})
	}
}

func TestWhenTheConsoleMakesChanges(t *testing.T) {
	t.Parallel()
	const topic = `{"name": "t"}`
	start := func(env ...string) page {
		return page{t: t, addr: harness.Start(t, harness.Options{Env: env}).HTTPAddr}
	}

	local := start()
	for _, proxied := range [][]string{{"X-Forwarded-For", "192.0.2.1"}, {"Host", "sluice.internal"}, {"Origin", "https://sluice.example", "Sec-Fetch-Site", "same-origin"}} {
		local.gets(http.StatusForbidden, "POST topics", topic, proxied...)
	}
	local.gets(http.StatusOK, "POST topics", topic)
	local.gets(http.StatusBadRequest, "POST records", `{"topic": "t", "value": "bare"}`)
	local.gets(http.StatusNotFound, "POST records", `{"topic": "missing"}`)
	local.gets(http.StatusForbidden, "POST topics", `{"name": "__sluice_state"}`)
	start("SLUICE_CONSOLE_CHANGES=true").gets(http.StatusOK, "POST topics", topic, "X-Forwarded-For", "192.0.2.1")

	off := startWithLogins(t, nil, "SLUICE_CONSOLE_CHANGES=false").logIn("admin")
	for _, route := range []string{"POST topics", "DELETE topic?name=t", "PUT topic/configs?name=t", "POST records", "PUT group/offsets?name=g", "PUT /config"} {
		if got := off.gets(http.StatusForbidden, route, "{}", "X-Requested-With", ""); !strings.Contains(got.body, "console.changes") {
			t.Errorf("%s: %s", route, got.body)
		}
	}
	off.gets(http.StatusNoContent, "DELETE session", "")
}

func TestChangesNeedTheirRights(t *testing.T) {
	t.Parallel()
	s := startWithLogins(t, nil)
	s.admin("", "topic create orders")
	s.admin("", "group reset shipping --topic orders --to first --yes")
	s.admin("", "user set looker")
	s.admin("", "acl add looker --operation describe --topic orders --group shipping")
	p := s.logIn("looker")
	for route, body := range map[string]string{
		"POST topics":                          `{"name": "new"}`,
		"DELETE topic?name=orders":             "",
		"PUT topic/configs?name=orders":        `{"retention.ms": "1h"}`,
		"GET group/reset?name=shipping&to=end": "",
		"POST records":                         `{"topic": "orders"}`,
		"PUT group/offsets?name=shipping":      `[{"topic": "orders", "to": "0"}]`,
	} {
		if got := p.gets(http.StatusForbidden, route, body); !strings.Contains(got.body, "You may not ") {
			t.Errorf("%s: %s", route, got.body)
		}
	}
	s.prints("audit --by looker", "topic.create denied", "topic.delete denied", "config.alter denied", "record.write denied", "offsets.reset denied")
}
