package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

func selfSigned(t *testing.T) (certFile, keyFile string) {
	pem, err := harness.SelfSigned()
	check(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	check(t, os.WriteFile(certFile, pem.Certificate, 0o600))
	check(t, os.WriteFile(keyFile, pem.Key, 0o600))
	return certFile, keyFile
}

func login(mechanism, password string) []string {
	return []string{"SLUICE_CLUSTER_MECHANISM=" + mechanism, "SLUICE_CLUSTER_USER=gateway", "SLUICE_CLUSTER_PASSWORD=" + password}
}

func roundTrip(t *testing.T, s *harness.Server) {
	c := s.Kafka(t, manual, kgo.ProducerBatchCompression(kgo.NoCompression()))
	topic := newTopic(t, c, 3)
	records := numbered(topic, 3, 0, 9)
	records[4].Value = []byte(strings.Repeat("large", 100_000))
	check(t, c.ProduceSync(harness.Context(t), records...).FirstErr())
	equal(t, "records", byPartition(harness.Poll(t, s.Kafka(t, kgo.ConsumeTopics(topic)), 9)), byPartition(records))
}

func wantRefusal(t *testing.T, opts harness.Options, words ...string) {
	t.Helper()
	s, err := harness.Launch(t.TempDir(), opts)
	if err == nil {
		s.Kill()
		t.Fatalf("the gateway started with %v", opts)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "not-this") {
			t.Fatalf("got %v, want %q and no password in it", err, word)
		}
	}
}

func TestTheUpstreamAccount(t *testing.T) {
	t.Parallel()
	certFile, keyFile := selfSigned(t)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	check(t, err)
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	secure := kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert})
	files := []string{"SLUICE_CLUSTER_CA_FILE=" + certFile, "SLUICE_CLUSTER_CERT_FILE=" + certFile, "SLUICE_CLUSTER_KEY_FILE=" + keyFile}

	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			f := startFake(t, secure, kfake.EnableSASL(), kfake.Superuser(mechanism, "gateway", "secret"))
			roundTrip(t, f.gateway(t, slices.Concat(files, login(mechanism, "secret"))...))
			// Where Kafka refuses a password, the fake hangs up.
			wantWaiting(t, f.ListenAddrs()[0], slices.Concat(files, login(mechanism, "not-this")), "is the password right?")
		})
	}
	t.Run("a certificate alone", func(t *testing.T) {
		t.Parallel()
		f := startFake(t, secure)
		roundTrip(t, f.gateway(t, files...))
		wantRefusal(t, inFrontOf(f.ListenAddrs(), "SLUICE_CLUSTER_TLS=true"), f.ListenAddrs()[0], "certificate")
	})
}

func TestSettingsThatCannotWork(t *testing.T) {
	t.Parallel()
	brokers := startFake(t).ListenAddrs()
	wantRefusal(t, inFrontOf([]string{"kafka"}), `"kafka"`, "host:port")
	wantRefusal(t, inFrontOf(brokers, "SLUICE_TOPICS_PARTITIONS=3"), "topics", "would be ignored")
	wantRefusal(t, inFrontOf(brokers, "SLUICE_CLUSTER_USER=gateway"), "cluster.mechanism", "SLUICE_CLUSTER_PASSWORD")
	wantRefusal(t, harness.Options{Env: login("plain", "not-this")}, "--upstream")
}

// wantWaiting starts a gateway that cannot reach its cluster, and stops it once it has said why.
func wantWaiting(t *testing.T, address string, env []string, why string) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	cmd := new(harness.Server).Command(t, env, "serve", "--listen", "127.0.0.1:0", "--http", "off", "--upstream", address)
	cmd.Stderr = log
	check(t, cmd.Start())
	harness.Eventually(t, "the log to name the cause", func() bool {
		text, _ := os.ReadFile(log.Name())
		return strings.Contains(string(text), address) && strings.Contains(string(text), why)
	})
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait() // It never served, so it fails.
	equal(t, "an exit with a failure", cmd.ProcessState.ExitCode() > 0, true)
}

func TestAWrongAddressIsNamed(t *testing.T) {
	t.Parallel()
	wantWaiting(t, harness.Start(t, harness.Options{}).HTTPAddr, nil, "no answer from a Kafka broker")
	wantWaiting(t, harness.Start(t, harness.Options{}).Addr, []string{"SLUICE_CLUSTER_TLS=true"}, "does this port speak TLS?")
}
