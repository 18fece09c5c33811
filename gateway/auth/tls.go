package auth

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/text"
)

// reloadInterval is how often, at most, a handshake looks at the files again.
const reloadInterval = time.Second

// ServerTLS returns a listener's settings, which follow its files as they change.
// Files that do not load, as in the middle of a renewal, leave the last good ones in use.
func ServerTLS(files config.TLS, logger *slog.Logger) (*tls.Config, error) {
	r := &reloader{files: files}
	if _, err := r.load(); err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return r.get(logger), nil }}, nil
}

type reloader struct {
	files config.TLS

	mu       sync.Mutex
	current  *tls.Config
	contents [3][]byte
	checked  time.Time
	failing  bool
}

func (r *reloader) get(logger *slog.Logger) *tls.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) >= reloadInterval {
		changed, err := r.load()
		if err != nil && !r.failing {
			logger.Warn("cannot reload a certificate; the last good one stays in use", "error", err)
		} else if changed {
			logger.Info("reloaded a certificate", "file", r.files.CertFile)
		}
		r.failing = err != nil
	}
	return r.current
}

func (r *reloader) load() (changed bool, err error) {
	r.checked = time.Now()
	var contents [3][]byte
	for i, path := range []string{r.files.CertFile, r.files.KeyFile, r.files.ClientCAFile} {
		if path != "" {
			if contents[i], err = text.ReadFile(path); err != nil {
				return false, err
			}
		}
	}
	if r.current != nil && slices.EqualFunc(contents[:], r.contents[:], bytes.Equal) {
		return false, nil
	}
	pair, err := tls.X509KeyPair(contents[0], contents[1])
	if err != nil {
		return false, fmt.Errorf("%s and %s must hold a certificate and its unencrypted key, as PEM: %w", r.files.CertFile, r.files.KeyFile, err)
	}
	next := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if r.files.ClientCAFile != "" {
		// A resumed session would outlive the authority that vouched for it.
		next.ClientCAs, next.ClientAuth, next.SessionTicketsDisabled = x509.NewCertPool(), tls.VerifyClientCertIfGiven, true
		if !next.ClientCAs.AppendCertsFromPEM(contents[2]) {
			return false, fmt.Errorf("%s holds no PEM certificate", r.files.ClientCAFile)
		}
		if r.files.RequireClientCert {
			next.ClientAuth = tls.RequireAndVerifyClientCert
		}
	}
	r.current, r.contents = next, contents
	return true, nil
}

// CertificateUser returns the user that a verified client certificate names, and
// when that ends. The name is "" if there is none. It is the whole subject, as
// RFC 2253 writes it, or else the common name.
func CertificateUser(conn *tls.ConnectionState, commonName bool) (name string, expires time.Time) {
	if conn == nil || len(conn.VerifiedChains) == 0 {
		return "", time.Time{}
	}
	cert := conn.VerifiedChains[0][0]
	if commonName {
		return cert.Subject.CommonName, cert.NotAfter
	}
	var subject pkix.RDNSequence // Subject.String would put the parts in an order of its own.
	if _, err := asn1.Unmarshal(cert.RawSubject, &subject); err != nil {
		return "", time.Time{}
	}
	return subject.String(), cert.NotAfter
}
