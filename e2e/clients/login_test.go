//go:build interop

package clients

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/e2e/harness"
)

// secure starts a server that takes only TLS and logins. It returns the
// drivers' variables for a user who may just write topics and read them in groups.
func secure(t *testing.T, args []string) (server target, login []string) {
	const adminPassword, user, password = "the admin's password", "alice", "alice-password"
	certFile, keyFile, roots := certificate(t)
	server.Server = harness.Start(t, harness.Options{Args: args, PatientGroups: true, Env: []string{
		"SLUICE_ADMIN_PASSWORD=" + adminPassword, "SLUICE_TLS_CERT_FILE=" + certFile, "SLUICE_TLS_KEY_FILE=" + keyFile,
	}})
	server.opts = []kgo.Opt{
		kgo.DialTLSConfig(&tls.Config{RootCAs: roots}), kgo.SASL(scram.Auth{User: "admin", Pass: adminPassword}.AsSha256Mechanism()),
	}
	admin := kadm.NewClient(server.Kafka(t, server.opts...))
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := admin.AlterUserSCRAMs(harness.Context(t), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
		check(t, err)
		check(t, altered.Error())
	}
	created, err := admin.CreateACLs(harness.Context(t), kadm.NewACLs().Allow("User:"+user).Topics("*").Groups("*").
		ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead, kadm.OpWrite))
	check(t, err)
	for _, acl := range created {
		check(t, acl.Err)
	}
	return server, []string{"CA_FILE=" + certFile, "LOGIN=" + user, "PASSWORD=" + password}
}

// certificate writes out httptest's, which is self-signed and names 127.0.0.1.
func certificate(t *testing.T) (certFile, keyFile string, roots *x509.CertPool) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	check(t, err)
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "tls.pem")
		check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	roots = x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	return write("CERTIFICATE", donor.Certificate().Raw), write("PRIVATE KEY", key), roots
}
