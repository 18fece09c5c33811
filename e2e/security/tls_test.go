package security

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

// authority issues certificates, and keeps a server's in ca.pem, cert.pem and key.pem.
type authority struct {
	t    testing.TB
	dir  string
	root tls.Certificate
	// shift moves the two hours for which new certificates are valid.
	shift time.Duration
}

func newAuthority(t testing.TB) *authority {
	a := &authority{t: t, dir: t.TempDir()}
	a.root = a.issue("test authority")
	a.write("ca.pem", "CERTIFICATE", a.root.Certificate[0])
	a.renew("first")
	return a
}

func (a *authority) issue(name string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(a.t, err)
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: name, Organization: []string{"Tests"}},
		NotAfter: time.Now().Add(a.shift + time.Hour), NotBefore: time.Now().Add(a.shift - time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: a.root.Leaf == nil, BasicConstraintsValid: true,
	}
	parent, signer := a.root.Leaf, a.root.PrivateKey
	if template.IsCA {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	check(a.t, err)
	leaf, err := x509.ParseCertificate(der)
	check(a.t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func (a *authority) write(file, kind string, der []byte) {
	check(a.t, os.WriteFile(filepath.Join(a.dir, file), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
}

func (a *authority) renew(name string) {
	cert := a.issue(name)
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	check(a.t, err)
	a.write("cert.pem", "CERTIFICATE", cert.Certificate[0])
	a.write("key.pem", "PRIVATE KEY", key)
}

// table is the settings of a listener, as an inline TOML table.
func (a *authority) table(more string) string {
	return fmt.Sprintf("{ cert_file = '%[1]s/cert.pem', key_file = '%[1]s/key.pem', client_ca_file = '%[1]s/ca.pem'%s }\n", a.dir, more)
}

func (a *authority) client(certs ...tls.Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: certs}
	config.RootCAs.AddCert(a.root.Leaf)
	return config
}

// startTLS gives a server a second listener, with TLS, and TLS on HTTP.
func startTLS(t testing.TB, a *authority, settings, tlsSettings string) (s *server, addr string) {
	return startKafkaTLS(t, a, settings+"\nhttp_tls = "+a.table(""), tlsSettings)
}

// startKafkaTLS is startTLS without TLS on the HTTP listener.
func startKafkaTLS(t testing.TB, a *authority, settings, tlsSettings string) (s *server, addr string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	addr = l.Addr().String()
	l.Close()
	return start(t, settings+"[[listeners]]\nlisten = '"+addr+"'\ntls = "+a.table(tlsSettings)), addr
}

func get(t testing.TB, url string, config *tls.Config, amend func(*http.Request)) (status int, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(harness.Context(t), http.MethodGet, url, nil)
	check(t, err)
	if amend != nil {
		amend(req)
	}
	resp, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, string(data)
}

func TestBothProtocolsAndHTTPRunOverTLS(t *testing.T) {
	t.Parallel()
	a, ctx := newAuthority(t), harness.Context(t)
	s, addr := startTLS(t, a, "", "")
	s.createTopics("t")
	s.allow("CN=app,O=Tests", onTopic(all, "t"), onCluster(describe))
	certified := a.client(a.issue("app"))

	// A password logs in over TLS, and so does a certificate.
	kafka := s.Kafka(t, kgo.SeedBrokers(addr), kgo.DialTLSConfig(a.client()), as("admin"), kgo.ConsumeTopics("t"))
	sdk, err := client.Dial(ctx, client.Config{Addresses: []string{addr}, TLS: certified})
	check(t, err)
	defer sdk.Close()
	producer, err := sdk.NewProducer(ctx, client.ProducerConfig{})
	check(t, err)
	large := []byte(strings.Repeat("0123456789", 100_000))
	for range 8 {
		check(t, producer.SendAsync(ctx, client.Message{Topic: "t", Value: large}, func(client.Receipt, error) {}))
	}
	check(t, producer.Close())
	for _, r := range harness.Poll(t, kafka, 8) {
		equal(t, string(r.Value) == string(large), true)
	}
	check(t, s.Kafka(t, kgo.SeedBrokers(addr), kgo.DialTLSConfig(certified)).ProduceSync(ctx, &kgo.Record{Topic: "t"}).FirstErr())
	if err := sdk.CreateTopic(ctx, "other", 1); !errors.Is(err, client.ErrUnauthorized) {
		t.Fatalf("beyond the certificate's rights: %v", err)
	}
	stranger, err := client.Dial(ctx, client.Config{Addresses: []string{addr}, TLS: a.client()})
	check(t, err)
	defer stranger.Close()
	_, err = stranger.ListTopics(ctx)
	contains(t, err, "AUTHENTICATION_REQUIRED")
	_, err = client.Dial(ctx, client.Config{Addresses: []string{addr}, TLS: a.client(newAuthority(t).issue("app"))})
	contains(t, err, "tls")
	// The last word before a close arrives, although the client is still sending.
	secured, err := tls.Dial("tcp", addr, a.client())
	check(t, err)
	defer secured.Close()
	_, err = secured.Write(nativewire.AppendRequest(nil, &nativewire.Publish{Topic: "t", Value: large}))
	check(t, err)
	last, err := io.ReadAll(secured)
	contains(t, fmt.Sprint(string(last), err), "AUTHENTICATION_REQUIRED")

	for config, want := range map[*tls.Config]int{certified: 200, a.client(): 401, a.client(a.issue("other")): 403} {
		status, _ := get(t, "https://"+s.HTTPAddr+"/metrics", config, nil)
		equal(t, status, want)
	}
	plain := harness.Dial(t, addr)
	plain.Send(harness.KafkaFrame(kmsg.NewPtrApiVersionsRequest(), 1))
	harness.Eventually(t, "the log to explain", func() bool { return strings.Contains(s.Log(), "this listener speaks TLS") })
}

func TestCertificatesCanBeRequiredAndNamedByCommonName(t *testing.T) {
	t.Parallel()
	a, ctx := newAuthority(t), harness.Context(t)
	_, addr := startTLS(t, a, "auth = { certificate_user = 'common_name', superusers = ['ops'] }", ", require_client_cert = true")
	_, err := client.Dial(ctx, client.Config{Addresses: []string{addr}, TLS: a.client(), User: "admin", Password: password("admin")})
	contains(t, err, "server unavailable")
	sdk, err := client.Dial(ctx, client.Config{Addresses: []string{addr}, TLS: a.client(a.issue("ops"))})
	check(t, err)
	defer sdk.Close()
	check(t, sdk.CreateTopic(ctx, "t", 1))
}

func TestCertificatesAreReloaded(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	s, addr := startTLS(t, a, "", "")
	served := func(addr string) string {
		c, err := tls.Dial("tcp", addr, a.client())
		check(t, err)
		defer c.Close()
		return c.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	a.write("key.pem", "PRIVATE KEY", []byte("half-written"))
	harness.Eventually(t, "a warning", func() bool {
		equal(t, served(addr), "first")
		return strings.Contains(s.Log(), "cannot reload a certificate")
	})
	a.renew("second")
	harness.Eventually(t, "the new certificate", func() bool { return served(addr) == "second" && served(s.HTTPAddr) == "second" })
}
