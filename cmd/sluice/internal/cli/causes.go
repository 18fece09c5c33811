package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/nativewire"
)

// This file words why a server cannot be used. Kafka's protocol, the native one and HTTP
// each fail in their own way, mostly by hanging up, so the causes are found by probes.

var (
	errPortHasNoTLS = fmt.Errorf("%w: the port has no TLS", client.ErrUnavailable)
	errPortHasTLS   = fmt.Errorf("%w: the port has TLS", client.ErrUnavailable)
	errNeedsLogin   = &wordedError{"the server needs a login; give one with --user or --token-file", client.ErrUnauthorized}
	errHasNoLogins  = &wordedError{"the server takes no login on this port; leave out --user or the token", client.ErrUnauthorized}
)

func unreachablef(format string, args ...any) error {
	return &wordedError{fmt.Sprintf(format, args...), client.ErrUnavailable}
}

// port is one that a command means to use.
type port struct {
	address string
	isHTTP  bool
	// tls is nil for none.
	tls *tls.Config
}

// advice returns what to do about a port for Kafka's protocol, or about one for HTTP.
func (p port) advice(kafka, http string) string {
	if p.isHTTP {
		return http
	}
	return kafka
}

// examine returns nil if the port is what the command expects.
func (a *app) examine(ctx context.Context, at port) (probe, error) {
	p := a.probe(ctx, at.address, at.tls)
	switch {
	case ctx.Err() != nil:
		return p, ctx.Err()
	case !p.connected:
		return p, unreachablef("no server answers at %s; start one with \"sluice serve\", or name it with %s: %v", at.address, at.advice("--server", "--url"), p.err)
	case p.timedOut():
		return p, unreachablef("%s accepted the connection, but did not answer within %v; it may be starting, or be another kind of server", at.address, a.timeout)
	case p.err == nil:
		return p, at.checkProtocol(p)
	case at.tls != nil:
		return p, a.explainTLS(ctx, at, p)
	case a.probe(ctx, at.address, new(tls.Config)).showsTLS():
		advice := at.advice("add --tls", "start --url with https://") + ", and --tls-ca if its certificate is from a private authority"
		return p, &wordedError{fmt.Sprintf("%s speaks TLS, and this command does not; %s", at.address, advice), errPortHasTLS}
	}
	return p, at.hungUp(p)
}

func (p port) checkProtocol(found probe) error {
	switch {
	case found.isHTTP && !p.isHTTP:
		return unreachablef("%s is an HTTP port; --server takes the port for Kafka clients, and --url takes this one", p.address)
	case found.isKafka && p.isHTTP:
		return unreachablef("%s is a port for Kafka clients; --url takes the HTTP port, and --server takes this one", p.address)
	case !found.isKafka && !found.isHTTP:
		return unreachablef("%s speaks neither Kafka's protocol nor HTTP; check the port in %s", p.address, p.advice("--server", "--url"))
	}
	return nil
}

func (p port) hungUp(found probe) error {
	return unreachablef("%s closed the connection without an answer; it may be starting or full, or expect a proxy in front of it: %v", p.address, found.err)
}

func (a *app) explainTLS(ctx context.Context, at port, p probe) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](p.err); ok {
		return unreachablef("the certificate of %s is not trusted; give the authority that signed it with --tls-ca", at.address)
	}
	if wrong, ok := errors.AsType[x509.HostnameError](p.err); ok {
		return unreachablef("the certificate of %s is for another name; connect by a name that it has: %s", at.address, printable(wrong.Error()))
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](p.err); ok {
		return unreachablef("the certificate of %s is not trusted: %s", at.address, printable(invalid.Err.Error()))
	}
	switch {
	case p.wantsCertificate && len(at.tls.Certificates) == 0:
		return &wordedError{at.address + " needs a client certificate; give one with --tls-cert and --tls-key", client.ErrUnauthorized}
	case p.wantsCertificate:
		return &wordedError{fmt.Sprintf("%s does not accept the client certificate in %s: %v", at.address, a.certFile, p.err), client.ErrUnauthorized}
	}
	plain := a.probe(ctx, at.address, nil)
	if plain.err != nil {
		return at.hungUp(p)
	}
	if err := at.checkProtocol(plain); err != nil {
		return err
	}
	advice := at.advice("leave out "+tlsFlags+", and SLUICE_CA_FILE", "start --url with http://")
	return &wordedError{fmt.Sprintf("%s does not speak TLS, and this command does; %s", at.address, advice), errPortHasNoTLS}
}

// explain names the cause of a command's failure, if that lies in the connection or the login.
func (a *app) explain(ctx context.Context, err error) error {
	native, _ := errors.AsType[*client.Error](err)
	refusal, _ := errors.AsType[*sr.ResponseError](err)
	switch {
	case err == nil:
		return nil
	case native != nil && native.Code == nativewire.CodeAuthenticationRequired && !a.logsIn(),
		refusal != nil && refusal.StatusCode == http.StatusUnauthorized && (!a.logsIn() || a.noLoginAtURL) && !a.asksOtherRegistry:
		err = errNeedsLogin
	case errors.Is(err, kerr.IllegalSaslState), native != nil && strings.Contains(native.Detail, "logins are off"):
		err = errHasNoLogins
	default:
		err = a.explainHTTP(ctx, err)
	}
	if code := ExitCode(err); a.profileNote != "" && (code == ExitDenied || code == ExitUnreachable) {
		return fmt.Errorf("%w\n%s", err, a.profileNote)
	}
	return err
}

// explainHTTP returns err itself unless it is about the HTTP listener, and that has a fault.
func (a *app) explainHTTP(ctx context.Context, err error) error {
	failed, _ := errors.AsType[*url.Error](err)
	ours := failed != nil && strings.HasPrefix(failed.URL, a.httpURL+"/") && !failed.Timeout()
	// Go's servers answer so, and nginx in nearly the same words.
	refusedAsPlain := strings.Contains(err.Error(), "HTTP request") && strings.Contains(err.Error(), "HTTPS")
	listener, parseErr := url.Parse(a.httpURL)
	if a.httpURL == "" || parseErr != nil || !ours && !refusedAsPlain {
		return err
	}
	at := port{address: listener.Host, isHTTP: true}
	if listener.Port() == "" {
		at.address = net.JoinHostPort(listener.Hostname(), listener.Scheme)
	}
	if listener.Scheme == "https" {
		at.tls = cmp.Or(a.tls, new(tls.Config))
	}
	if _, cause := a.examine(ctx, at); cause != nil {
		return cause
	}
	return err
}
