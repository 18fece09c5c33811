package limits

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestConfigCheckRefusesWhatServeRefuses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	missing, junk := filepath.Join(dir, "missing"), filepath.Join(dir, "junk")
	must(t, os.WriteFile(junk, []byte("junk"), 0o600))
	const proxy = "UPSTREAM=127.0.0.1:1 "
	for settings, want := range map[string]string{
		"TLS_CERT_FILE=" + missing + " TLS_KEY_FILE=" + junk:                 "no such file",
		"HTTP_TLS_CERT_FILE=" + junk + " HTTP_TLS_KEY_FILE=" + junk:          "must hold a certificate",
		"ADMIN_PASSWORD_FILE=" + missing:                                     "SLUICE_ADMIN_PASSWORD_FILE",
		"LISTEN=0.0.0.0:0":                                                   "--allow-anonymous",
		"LISTEN=127.0.0.1:19092 HTTP=127.0.0.1:19092":                        "already in use by --listen",
		"DATA_DIR=" + junk + "/data":                                         "can write to",
		proxy + "CLUSTER_CA_FILE=" + junk:                                    "cluster.ca_file",
		proxy + "CLUSTER_CERT_FILE=" + missing + " CLUSTER_KEY_FILE=" + junk: "cluster.cert_file",
		proxy + "TOPICS_PARTITIONS=3":                                        "would be ignored",
		proxy + "LISTEN=0.0.0.0:0 ALLOW_ANONYMOUS=true":                      "needs --advertise",
	} {
		env := []string{"SLUICE_LISTEN=127.0.0.1:0", "SLUICE_HTTP=127.0.0.1:0", "SLUICE_DATA_DIR=" + filepath.Join(dir, "data")}
		for setting := range strings.FieldsSeq(settings) {
			env = append(env, "SLUICE_"+setting)
		}
		for _, command := range [][]string{{"config", "check"}, {"serve"}} {
			got := harness.Run(t, new(harness.Server).Command(t, env, command...), "")
			if got.Code != 1 || !strings.Contains(got.Stderr, want) {
				t.Errorf("%v with %s: %+v", command, settings, got)
			}
		}
	}
}

func TestNearMissesAreWarnedOf(t *testing.T) {
	t.Parallel()
	env, want := []string{"SLUICE_ADMIN_PASWORD=hunter2"}, "did you mean SLUICE_ADMIN_PASSWORD?"
	s := harness.Start(t, harness.Options{Env: env})
	// The check may run beside the server, with its ports and its data.
	checked := harness.Run(t, s.Command(t, env, "config", "check", "--listen", s.Addr, "--http", s.HTTPAddr, "--data-dir", s.DataDir), "")
	for _, output := range []string{s.Log(), checked.Stderr} {
		if checked.Code != 0 || !strings.Contains(output, want) || strings.Contains(output, "hunter2") {
			t.Errorf("exit code %d, output %s", checked.Code, output)
		}
	}
}
