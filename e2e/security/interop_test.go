//go:build interop

package security

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/orphan"
	"github.com/sluice/sluice/e2e/oracle"
	"github.com/sluice/sluice/nativewire"
)

func TestKafkasToolsManageUsersACLsAndQuotas(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	s, addr := startTLS(t, a, "auth.kafka_session_lifetime = '2s'", "")
	s.createTopics("orders-eu", "payroll")
	properties := filepath.Join(t.TempDir(), "admin.properties")
	check(t, os.WriteFile(properties, fmt.Appendf(nil, `security.protocol=SASL_SSL
ssl.truststore.type=PEM
ssl.truststore.location=%s/ca.pem
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="admin" password="%s";
`, a.dir, strings.ReplaceAll(password("admin"), "é", `\u00e9`)), 0o600))
	tool := func(name, args string) string {
		out, err := oracle.Run(t.Context(), name, "", append(strings.Fields(args), "--bootstrap-server", addr, "--command-config", properties)...)
		check(t, err)
		return out
	}
	tool(oracle.Configs, "--alter --user alice --add-config SCRAM-SHA-256=[iterations=8192,password=tool-made]")
	tool(oracle.Configs, "--alter --user alice --add-config producer_byte_rate=1000,request_percentage=50")
	tool(oracle.Configs, "--alter --ip-defaults --add-config connection_creation_rate=500")
	tool(oracle.ACLs, "--add --allow-principal User:alice --producer --topic orders- --resource-pattern-type prefixed")
	described := tool(oracle.Configs, "--describe --entity-type users")
	contains(t, described, "SCRAM-SHA-256=iterations=8192")
	contains(t, described, "producer_byte_rate=1000.0")
	contains(t, tool(oracle.ACLs, "--list --topic orders-eu --resource-pattern-type match"), "principal=User:alice, host=*, operation=WRITE")

	c, large := harness.Dial(t, s.Addr), &nativewire.Publish{Topic: "orders-eu", Value: make([]byte, 100_000)}
	harness.Native[*nativewire.Authenticated](c, &nativewire.Authenticate{Username: "alice", Password: "tool-made"})
	equal(t, codeOf(ask(c, &nativewire.Publish{Topic: "payroll"})), "AUTHORIZATION_FAILED")
	harness.Native[*nativewire.Published](c, large)
	harness.Native[*nativewire.Throttled](c, large)

	tool(oracle.Configs, "--alter --user alice --delete-config producer_byte_rate")
	tool(oracle.ACLs, "--remove --force --topic orders- --resource-pattern-type prefixed")
	equal(t, codeOf(ask(c, large)), "AUTHORIZATION_FAILED")
	tool(oracle.Configs, "--alter --user alice --delete-config SCRAM-SHA-256")
	closed(t, c)
}

// Before 2.6.1, librdkafka repeats its nonce in SCRAM's last message.
func TestKcatLogsIn(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.createTopics("t")
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		out, err := exec.CommandContext(harness.Context(t), "kcat", "-L", "-m", "60", "-b", s.Addr, "-X", "security.protocol=SASL_PLAINTEXT",
			"-X", "sasl.mechanism="+mechanism, "-X", "sasl.username=admin", "-X", "sasl.password="+password("admin")).CombinedOutput()
		contains(t, fmt.Sprint(string(out), err), `topic "t"`)
	}
}

// TestPasswordsFromAnotherHostNeedTLS runs itself in a network namespace of its
// own, where a second address stands for the other host.
func TestPasswordsFromAnotherHostNeedTLS(t *testing.T) {
	t.Parallel()
	const inside, here, there = "SECURITY_TEST_NAMESPACE", "192.0.2.1", "192.0.2.2"
	if os.Getenv(inside) == "" {
		setUp := "ip link set lo up && ip address add " + here + " dev lo && ip address add " + there + ` dev lo && exec "$@"`
		cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", "sh", "-c", setUp, "sh", os.Args[0], "-test.run", "^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1")
		orphan.Prevent(cmd)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	afar := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(there)}}
	for _, allowed := range []bool{false, true} {
		s := harness.Start(t, harness.Options{
			Args: []string{"--listen", here + ":0", "--http", here + ":0"},
			Env:  []string{"SLUICE_ADMIN_PASSWORD=" + password("admin"), fmt.Sprint("SLUICE_AUTH_ALLOW_CLEARTEXT_PASSWORDS=", allowed)},
		})
		var passed []bool
		for i, m := range mechanisms("admin", password("admin"))[:2] {
			err := s.Kafka(t, kgo.SASL(m), kgo.Dialer(afar.DialContext)).Ping(harness.Context(t))
			passed = append(passed, err == nil)
			if err != nil && !errors.Is(err, kerr.UnsupportedSaslMechanism) {
				t.Fatal(err)
			}
			c, err := client.Dial(harness.Context(t), client.Config{
				Addresses: []string{s.Addr}, DialContext: afar.DialContext, User: "admin", Password: password("admin"), PlainLogin: i == 0,
			})
			passed = append(passed, err == nil)
			if err == nil {
				c.Close()
			} else {
				contains(t, err, "auth.allow_cleartext_passwords")
			}
		}
		web := http.Client{Transport: &http.Transport{DialContext: afar.DialContext}}
		req, err := http.NewRequest(http.MethodGet, "http://"+s.HTTPAddr+"/metrics", nil)
		check(t, err)
		req.SetBasicAuth("admin", password("admin"))
		resp, err := web.Do(req)
		check(t, err)
		resp.Body.Close()
		passed = append(passed, resp.StatusCode == http.StatusOK)
		if !slices.Equal(passed, []bool{allowed, allowed, true, true, allowed}) {
			t.Fatalf("with cleartext allowed %v: PLAIN, Authenticate, both SCRAMs and Basic passed %v", allowed, passed)
		}
	}
}
