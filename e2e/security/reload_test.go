package security

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

// hangUp sends SIGHUP, and waits until the log has one more line with that text.
func hangUp(t *testing.T, s *harness.Server, text string) {
	t.Helper()
	before := strings.Count(s.Log(), text)
	check(t, s.Process().Signal(syscall.SIGHUP))
	harness.Eventually(t, text, func() bool { return strings.Count(s.Log(), text) > before })
}

func TestOnlyAValidCertificateReplacesAValidOne(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	s, addr := startTLS(t, a, "", "")
	expect := func(name string, healthy float64) {
		t.Helper()
		c, err := tls.Dial("tcp", addr, a.client())
		check(t, err)
		defer c.Close()
		leaf := c.ConnectionState().PeerCertificates[0]
		equal(t, leaf.Subject.CommonName, name)
		_, scraped := get(t, "https://"+s.HTTPAddr+"/metrics", a.client(), func(r *http.Request) { r.SetBasicAuth("admin", password("admin")) })
		metrics, use := harness.ParseMetrics(t, scraped), fmt.Sprintf("{use=%q}", addr)
		equal(t, int64(metrics["sluice_certificate_expiry_timestamp_seconds"+use]), leaf.NotAfter.Unix())
		equal(t, metrics["sluice_certificate_healthy"+use], healthy)
	}
	expect("first", 1)
	for shift, problem := range map[time.Duration]string{-2 * time.Hour: "expired at", 2 * time.Hour: "is not valid until"} {
		a.shift = shift
		a.renew("invalid")
		hangUp(t, s.Server, "msg=reloaded ")
		contains(t, s.Log(), fmt.Sprintf(`level=ERROR msg="cannot reload a certificate; the last good one stays in use" error="the certificate in %s/cert.pem %s`, a.dir, problem))
		expect("first", 0)
		env := []string{"SLUICE_TLS_CERT_FILE=" + a.dir + "/cert.pem", "SLUICE_TLS_KEY_FILE=" + a.dir + "/key.pem"}
		checked := harness.Run(t, s.Command(t, env, "config", "check"), "")
		equal(t, checked.Code, 1)
		contains(t, checked.Stderr, problem)
	}

	a.shift = 0
	a.write("cert.pem", "CERTIFICATE", a.issue("of another key").Certificate[0])
	hangUp(t, s.Server, "msg=reloaded ")
	contains(t, s.Log(), "does not match")
	expect("first", 0)

	a.renew("second")
	hangUp(t, s.Server, "msg=reloaded ")
	expect("second", 1)
}

func TestSIGHUPReloadsTheLogLevel(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Config: "log.level = 'info'"})
	configure := func(text string) {
		check(t, os.WriteFile(filepath.Join(filepath.Dir(s.DataDir), "sluice.toml"), []byte(text), 0o600))
	}
	configure("log.level = 'loud'")
	hangUp(t, s, "cannot reload the settings")
	configure("log.level = 'warn'\ntopics.partitions = 2")
	hangUp(t, s, "take effect only at a restart")
	if strings.Contains(s.Log(), "msg=reloaded") {
		t.Error("a line at the level info was logged")
	}
	configure("log.level = 'info'")
	hangUp(t, s, "msg=reloaded log_level=info")
}
