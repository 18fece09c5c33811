// Package certs keeps a TLS certificate current while its files are renewed.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/text"
)

// reloadInterval is how often, at most, the files are looked at without being asked to.
const reloadInterval = time.Second

// Files names a certificate, its key and, for a listener, the authorities of its
// clients. A config.TLS converts to it.
type Files struct {
	CertFile, KeyFile, ClientCAFile string
	RequireClientCert               bool
}

// Source follows one set of files as they change. Files that do not load, as in
// the middle of a renewal, leave the last good ones in use, and so does a certificate
// that is not valid now while the one in use is. It is safe for concurrent use.
type Source struct {
	files Files

	mu      sync.Mutex
	logger  *slog.Logger
	current *loaded
	checked time.Time
	// problem is what was wrong at the last look, or "".
	problem string
}

// loaded is one version of the files.
type loaded struct {
	contents [3][]byte
	settings *tls.Config
}

// Open loads the files. It takes a certificate that is not valid now, since there
// is no other; Check tells of that. Nothing is logged until LogTo is called.
func Open(files Files) (*Source, error) {
	s := &Source{files: files, logger: slog.New(slog.DiscardHandler)}
	var err error
	s.current, err = s.read()
	return s, err
}

// LogTo says where changes and problems are logged, beginning with any that there is now.
func (s *Source) LogTo(logger *slog.Logger) {
	s.mu.Lock()
	s.logger = logger
	s.mu.Unlock()
	s.Reload()
}

// File names the certificate's file.
func (s *Source) File() string { return s.files.CertFile }

// Check reports whether the certificate in use is valid now.
func (s *Source) Check() error {
	current, _ := s.refresh()
	return s.checkDates(current)
}

// ServerConfig returns a listener's settings.
func (s *Source) ServerConfig() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current, _ := s.refresh()
		return current.settings, nil
	}}
}

// ClientCertificate is for tls.Config.GetClientCertificate.
func (s *Source) ClientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	current, _ := s.refresh()
	return &current.settings.Certificates[0], nil
}

// Status returns when the certificate in use expires, and whether the files hold
// that one and it is valid.
func (s *Source) Status() (expires time.Time, healthy bool) {
	current, healthy := s.refresh()
	return current.leaf().NotAfter, healthy
}

// Reload looks at the files at once, and logs a problem even if it is not new.
func (s *Source) Reload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problem = ""
	s.reloadLocked()
}

func (s *Source) refresh() (current *loaded, healthy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.checked) >= reloadInterval {
		s.reloadLocked()
	}
	return s.current, s.problem == ""
}

func (s *Source) reloadLocked() {
	s.checked = time.Now()
	next, err := s.read()
	if err != nil {
		s.reportLocked("cannot reload a certificate; the last good one stays in use", err)
		return
	}
	invalid := s.checkDates(next)
	if invalid != nil && s.checkDates(s.current) == nil {
		s.reportLocked("cannot reload a certificate; the last good one stays in use", invalid)
		return
	}
	if next != s.current {
		s.current = next
		s.logger.Info("reloaded a certificate", "file", s.File(), "expires", next.leaf().NotAfter)
	}
	if invalid != nil {
		s.reportLocked("the certificate in use is not valid, so peers will refuse it", invalid)
		return
	}
	s.problem = ""
}

// reportLocked logs a problem once for as long as it lasts.
func (s *Source) reportLocked(message string, err error) {
	if problem := message + err.Error(); problem != s.problem {
		s.problem = problem
		s.logger.Error(message, "error", err)
	}
}

func (l *loaded) leaf() *x509.Certificate { return l.settings.Certificates[0].Leaf }

func (s *Source) checkDates(l *loaded) error {
	leaf, now := l.leaf(), time.Now()
	switch {
	case now.After(leaf.NotAfter):
		return fmt.Errorf("the certificate in %s expired at %s", s.File(), leaf.NotAfter.Format(time.RFC3339))
	case now.Before(leaf.NotBefore):
		return fmt.Errorf("the certificate in %s is not valid until %s", s.File(), leaf.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// read returns s.current itself if the files have not changed.
func (s *Source) read() (*loaded, error) {
	var contents [3][]byte
	for i, path := range []string{s.files.CertFile, s.files.KeyFile, s.files.ClientCAFile} {
		if path == "" {
			continue
		}
		var err error
		if contents[i], err = text.ReadFile(path); err != nil {
			return nil, err
		}
	}
	if s.current != nil && slices.EqualFunc(contents[:], s.current.contents[:], bytes.Equal) {
		return s.current, nil
	}
	settings, err := s.parse(contents[0], contents[1], contents[2])
	if err != nil {
		return nil, err
	}
	return &loaded{contents, settings}, nil
}

func (s *Source) parse(certificate, key, authorities []byte) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(certificate, key)
	if err == nil && pair.Leaf == nil { // GODEBUG can turn the field off.
		pair.Leaf, err = x509.ParseCertificate(pair.Certificate[0])
	}
	if err != nil {
		return nil, fmt.Errorf("%s and %s must hold a certificate and its unencrypted key, as PEM: %w", s.files.CertFile, s.files.KeyFile, err)
	}
	settings := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if s.files.ClientCAFile == "" {
		return settings, nil
	}
	settings.ClientCAs = x509.NewCertPool()
	if !settings.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", s.files.ClientCAFile)
	}
	settings.ClientAuth = tls.VerifyClientCertIfGiven
	if s.files.RequireClientCert {
		settings.ClientAuth = tls.RequireAndVerifyClientCert
	}
	// A resumed session would outlive the authority that vouched for it.
	settings.SessionTicketsDisabled = true
	return settings, nil
}
