package security

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	nw "github.com/sluice/sluice/nativewire"
)

type answer struct {
	status, retryAfter int
	body               string
}

// overHTTP makes a GET, or a POST if there is a body. That is sent with no length.
func (s *server) overHTTP(user, path, body string) answer {
	s.t.Helper()
	req, err := http.NewRequestWithContext(harness.Context(s.t), http.MethodGet, "http://"+s.HTTPAddr+path, nil)
	check(s.t, err)
	if body != "" {
		req.Method, req.Body = http.MethodPost, io.NopCloser(strings.NewReader(body))
		req.Header.Set("Content-Type", "application/json")
	}
	req.SetBasicAuth(user, password(user))
	resp, err := http.DefaultClient.Do(req)
	check(s.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(s.t, err)
	retryAfter, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // It is 0 if there is none.
	return answer{resp.StatusCode, retryAfter, string(text)}
}

func largeSchema(name string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"doc":%q,"fields":[]}`, name, strings.Repeat("x", 100_000))
}

func (s *server) register(user, name string) answer {
	return s.overHTTP(user, "/subjects/"+name+"/versions", fmt.Sprintf(`{"schema":%q}`, largeSchema(name)))
}

func refusedBy(t *testing.T, got answer, quota string, seconds int32) {
	t.Helper()
	equal(t, got.status, http.StatusTooManyRequests)
	contains(t, got.body, quota)
	atLeast(t, int32(got.retryAfter), seconds)
}

func TestSchemasDrawOnTheQuotaForWrites(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	s.addUser("bob", onTopic(all, "*"))
	s.setQuota("producer_byte_rate", 100, "user=alice")
	s.setQuota("producer_byte_rate", 100, "user=bob")

	equal(t, s.register("alice", "first").status, http.StatusOK)
	refused := s.register("alice", "second")
	refusedBy(t, refused, "producer_byte_rate", 800)
	contains(t, refused.body, `"error_code":429`)
	equal(t, s.overHTTP("alice", "/subjects", "").body, "[\"first\"]\n")
	harness.Native[*nw.Throttled](s.native("alice"), &nw.RegisterSchema{Subject: "second", Schema: `"int"`})
	atLeast(t, s.metric(`sluice_throttled_total{protocol="http",quota="producer_byte_rate",tenant="user:alice"}`), 1)

	harness.Native[*nw.SchemaRegistered](s.native("bob"), &nw.RegisterSchema{Subject: "third", Schema: largeSchema("third")})
	refusedBy(t, s.register("bob", "fourth"), "producer_byte_rate", 800)
	equal(t, s.register("admin", "fifth").status, http.StatusOK)
}

func TestSchemasAndTheConsoleDrawOnTheQuotaForReads(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	id := harness.Native[*nw.SchemaRegistered](s.native("admin"), &nw.RegisterSchema{Subject: "t-value", Schema: largeSchema("r")}).ID
	produce(s.bareKafka("admin"), "t", 100_000)
	for user, read := range map[string]func(user string){
		"rest": func(user string) {
			equal(t, s.overHTTP(user, fmt.Sprint("/schemas/ids/", id), "").status, http.StatusOK)
		},
		"native": func(user string) { harness.Native[*nw.Schema](s.native(user), &nw.GetSchema{ID: id}) },
		"console": func(user string) {
			equal(t, s.overHTTP(user, "/console/api/records?topic=t&partition=0&offset=0", "").status, http.StatusOK)
		},
	} {
		s.addUser(user, onTopic(all, "*"))
		s.setQuota("consumer_byte_rate", 10, "user="+user)
		read(user)
		refusedBy(t, s.overHTTP(user, "/subjects", ""), "consumer_byte_rate", 800)
		refusedBy(t, s.overHTTP(user, "/console/api/topics", ""), "consumer_byte_rate", 800)
		harness.Native[*nw.Throttled](s.native(user), &nw.GetSchema{ID: id})
		equal(t, s.overHTTP(user, "/console/", "").status, http.StatusOK)
	}
}

func TestHTTPRequestsDrawOnTheQuotaForRequests(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	for user, path := range map[string]string{"rest": "/subjects", "console": "/console/api/groups"} {
		s.addUser(user)
		s.setQuota("request_rate", 1, "user="+user)
		var last answer
		harness.Eventually(t, "a request is refused", func() bool {
			last = s.overHTTP(user, path, "")
			return last.status != http.StatusOK
		})
		refusedBy(t, last, "request_rate", 1)
	}
}

func TestParsingASchemaDrawsOnTheQuotaForTimeInEitherProtocol(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	fields := make([]string, 10_000)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{"name":"f%d","type":"int"}`, i)
	}
	schema := `{"type":"record","name":"r","fields":[` + strings.Join(fields, ",") + `]}`
	for user, register := range map[string]func(user string){
		"rest": func(user string) {
			equal(t, s.overHTTP(user, "/subjects/rest/versions", fmt.Sprintf(`{"schema":%q}`, schema)).status, http.StatusOK)
		},
		"native": func(user string) {
			harness.Native[*nw.SchemaRegistered](s.native(user), &nw.RegisterSchema{Subject: "native", Schema: schema})
		},
	} {
		s.addUser(user, onTopic(all, "*"))
		s.setQuota("request_percentage", 0.01, "user="+user) // Each millisecond takes ten seconds to pay for.
		register(user)
		var last answer
		harness.Eventually(t, "a request is refused", func() bool {
			last = s.overHTTP(user, "/subjects", "")
			return last.status != http.StatusOK
		})
		refusedBy(t, last, "request_percentage", 20)
	}
}

func TestTheCommandLineWaitsOutAShortDebt(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	register := func(subject string) harness.Outcome {
		env := []string{"SLUICE_USER=alice", "SLUICE_PASSWORD=" + password("alice")}
		return harness.Run(t, s.Command(t, env, "schema", "register", subject, "-", "--type", "avro"), largeSchema(subject))
	}
	s.setQuota("producer_byte_rate", 30_000, "user=alice")
	equal(t, register("first").Code, 0)
	second := register("second")
	equal(t, second.Code, 0)
	equal(t, second.Stdout, "2\n")
	atLeast(t, s.metric(`sluice_throttled_total{protocol="http",quota="producer_byte_rate",tenant="user:alice"}`), 1)

	s.setQuota("producer_byte_rate", 10, "user=alice")
	third := register("third")
	equal(t, third.Code, 1)
	contains(t, third.Stderr, "over the quota producer_byte_rate")
}
