package console

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/store/bucket/s3/s3test"
)

func fakeCluster(t *testing.T) string {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.DefaultNumPartitions(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return strings.Join(cluster.ListenAddrs(), ",")
}

// startWithCertificate is for the series that only a server with TLS has.
func startWithCertificate(t *testing.T) *harness.Server {
	public, private, err := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate, signErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path := filepath.Join(t.TempDir(), "both.pem")
	if err := errors.Join(err, signErr, keyErr, os.WriteFile(path, both, 0o600)); err != nil {
		t.Fatal(err)
	}
	return harness.Start(t, harness.Options{Env: []string{"SLUICE_TLS_CERT_FILE=" + path, "SLUICE_TLS_KEY_FILE=" + path}})
}

func startWithBucket(t *testing.T) *harness.Server {
	return harness.Start(t, harness.Options{Args: []string{"--bucket", "s3://" + s3test.Name + "/<b>prod"}, Env: s3test.Start(t).Env()})
}

func TestConsoleAndMetricsOnBothEngines(t *testing.T) {
	t.Parallel()
	_, exported := startWithCertificate(t).Get(t, "/metrics")
	withBucket := startWithBucket(t)
	withBucket.CreateTopic(t, "jobs", 1)
	harness.Dial(t, withBucket.Addr).Kafka(&kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "workers", MemberID: "a", SubscribedTopicNames: []string{"jobs"}})
	harness.Eventually(t, "the share group in the metrics", func() bool {
		_, metrics := withBucket.Get(t, "/metrics")
		exported += metrics
		return strings.Contains(metrics, `sluice_share_group_members{group="workers"} 1`)
	})
	for name, args := range map[string][]string{"embedded": nil, "upstream": {"--upstream", fakeCluster(t)}} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, args...)
			s.startTraffic()
			checkRights(s)
			s.try("admin", "", "consume", "missing")
			harness.Dial(t, s.Addr).Send([]byte("GET / HTTP/1.1\r\n"))
			harness.Eventually(t, "throttling, errors and lag in the metrics", func() bool {
				_, metrics := s.get("admin", "/metrics")
				exported += metrics
				return strings.Contains(metrics, "sluice_throttled_seconds_total{") && strings.Contains(metrics, "sluice_connections_closed_total{") &&
					strings.Contains(metrics, `'ran'\">",topic="orders"} 3`) && strings.Contains(metrics, `sluice_errors_total{code="UNKNOWN_TOPIC_OR_PARTITION"`)
			})
		})
	}

	names := func(text string) []string {
		return regexp.MustCompile(`\b(sluice|process)_[a-z_]+`).FindAllString(text, -1)
	}
	read := func(path string) string {
		text, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	for _, path := range []string{"deploy/alerts.yaml", "deploy/grafana-dashboard.json", "docs/operations.md"} {
		for _, name := range names(read(path)) {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(exported) {
				t.Errorf("%s names %s, which is not exported", path, name)
			}
		}
	}
	reference := read("docs/operations.md")
	for _, found := range regexp.MustCompile(`# TYPE (sluice_\w+)`).FindAllStringSubmatch(exported, -1) {
		if !strings.Contains(reference, "`"+found[1]+"`") {
			t.Fatalf("docs/operations.md leaves out %s", found[1])
		}
	}
}

func checkRights(s site) {
	for _, tc := range []struct {
		user, path   string
		status       int
		with, hidden string
	}{
		{"", "", http.StatusOK, "<html", "orders"},
		{"", "api/topics", http.StatusUnauthorized, "login", "orders"},
		{"admin", "api/topics", http.StatusOK, `"name":"orders","partitions":1,"offsets":4`, "__sluice"},
		{"admin", "api/topics?filter=+PAY", http.StatusOK, `"total":1,"unfiltered":3`, "orders"},
		{"admin", "api/topic?name=orders", http.StatusOK, `"partitions":1,"offsets":4`, "error"},
		{"admin", "api/partitions?name=orders", http.StatusOK, `"rows":[{"index":0,"start":0,"end":4,"offsets":4}]`, "error"},
		{"admin", "api/topic?name=missing", http.StatusNotFound, `There is no topic \"missing\".`, "UNKNOWN"},
		{"admin", "api/records?topic=orders&partition=0&offset=1", http.StatusOK, `"schema":{"id":1,`, "first"},
		{"admin", "api/records?topic=orders&partition=0&offset=x", http.StatusBadRequest, "whole number", "first"},
		{"admin", "api/groups", http.StatusOK, `"lag":3`, "<img"},
		{"admin", "api/clients", http.StatusOK, `"protocol":"Native","user":"billing","clientId":"invoicer"`, password},
		{"billing", "api/topics", http.StatusOK, "payments", "orders"},
		{"billing", "api/topic?name=orders", http.StatusForbidden, "You may not", `"end"`},
		{"billing", "api/records?topic=orders&partition=0&offset=0", http.StatusForbidden, "error", "first"},
		{"billing", "api/groups", http.StatusOK, "", "img"},
		{"billing", "api/clients", http.StatusForbidden, "DESCRIBE", "analytics"},
		{"billing", "api/quotas", http.StatusForbidden, "DESCRIBE_CONFIGS", "analytics"},
		{"billing", "api/activity", http.StatusForbidden, "DESCRIBE", "received"},
	} {
		if status, body := s.get(tc.user, "/console/"+tc.path); status != tc.status || !strings.Contains(body, tc.with) || strings.Contains(body, tc.hidden) {
			s.t.Errorf("%q at %s got %d: %s", tc.user, tc.path, status, body)
		}
	}
}

func TestAdministrationFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	expect := func(line, want string) {
		t.Helper()
		if got := strings.Join(strings.Fields(s.admin("", line)), " "); got != want {
			t.Errorf("sluice %s printed\n%s\nwant\n%s", line, got, want)
		}
	}
	fails := func(user, stdin, line string, code int, message string) {
		t.Helper()
		if got := s.try(user, stdin, strings.Fields(line)...); got.Code != code || !strings.Contains(got.Stderr, message) {
			t.Errorf("sluice %s as %q: %+v; want code %d and %q", line, user, got, code, message)
		}
	}
	fails("", "", "topic list", harness.ExitDenied, "--user")
	fails("", "", "consume orders", harness.ExitDenied, "login")
	fails("", "", "schema list", harness.ExitDenied, "login")
	fails("nobody", "", "topic list", harness.ExitDenied, "")
	fails("billing", "x", "produce orders", harness.ExitDenied, "")
	fails("billing", "", "user list", harness.ExitDenied, "")

	s.admin("", "acl delete billing --operation read,write --group billing")
	s.admin("", "acl add billing --deny --prefix --operation describe-configs --topic pay")
	expect("acl list billing", "PRINCIPAL PERMISSION OPERATION RESOURCE NAME PATTERN HOST User:billing allow read topic payments literal * "+
		"User:billing allow write topic payments literal * User:billing deny describe-configs topic pay prefixed *")
	fails("admin", "", "acl delete billing --operation read --topic orders", harness.ExitNotFound, "none matches")

	s.admin("", "quota delete user=analytics producer_byte_rate")
	s.admin("", "quota set user,client-id=app request_rate=50")
	s.admin("", "quota set consumer-group=g consumer_byte_rate=1000")
	expect("quota list", "ENTITY KEY VALUE consumer-group=g consumer_byte_rate 1000 user,client-id=app request_rate 50 user=billing producer_byte_rate 153600")

	s.admin("", "user delete analytics")
	expect("user list --json", `[{"user":"billing","mechanisms":"SCRAM-SHA-256,SCRAM-SHA-512"}]`)
	s.admin("\ufeffnew password\r\n", "user set billing --new-password-file -")
	fails("billing", "", "topic list", harness.ExitDenied, "")
	fails("billing", "new password\n", "topic list --password-file -", 0, "")

	expect("schema list", "SUBJECT VERSION ID TYPE orders-value 1 1 avro")
	expect("schema get orders-value 1", `{"type":"record","name":"Order","fields":[{"name":"quantity","type":"int"}]}`)
	fails("admin", `{"type": "record", "name": "Order", "fields": [{"name": "price", "type": "int"}]}`, "schema check orders-value - --type avro", harness.ExitFailure, "price")
	s.admin("", "schema delete orders-value")
	fails("admin", "", "schema get orders-value", harness.ExitNotFound, "orders-value")
}
