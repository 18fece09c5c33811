package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/address"
	"github.com/sluice/sluice/internal/greeting"
)

func (a *app) addURLFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&a.url, "url", os.Getenv("SLUICE_URL"), "`URL` of the HTTP listener (or SLUICE_URL; default: the one that the server names)")
}

// prepareHTTP is reach for the commands that use the HTTP listener alone.
func (a *app) prepareHTTP() error {
	if err := a.checkFileFlags(); err != nil {
		return err
	}
	if err := a.checkURLHasTLS(); err != nil {
		return err
	}
	if a.noLoginAtURL { // There is then no password to ask for, and no token to fetch.
		a.user, a.tokenFlags = "", tokenFlags{}
	}
	if _, err := a.registryURL(); err != nil {
		return err
	}
	return a.prepare()
}

// registryURL returns --url with its scheme, or else asks the server.
func (a *app) registryURL() (_ string, err error) {
	if a.httpURL == "" {
		a.httpURL, err = a.givenURL()
	}
	if a.httpURL == "" && err == nil {
		a.httpURL, err = a.findURL(context.Background())
	}
	return a.httpURL, err
}

// givenURL returns "" without --url.
func (a *app) givenURL() (string, error) {
	scheme, rest := schemeFor(a.wantsTLS()), strings.TrimSpace(a.url)
	if rest == "" {
		return "", nil
	}
	if typed, after, found := strings.Cut(rest, "://"); found {
		scheme, rest = strings.ToLower(typed), after
	}
	if scheme != "http" && scheme != "https" {
		return "", usagef("--url (or SLUICE_URL) starts with %s://; it is the HTTP listener's, so use http:// or https://", scheme)
	}
	return scheme + "://" + strings.TrimSuffix(rest, "/"), nil
}

func schemeFor(hasTLS bool) string {
	if hasTLS {
		return "https"
	}
	return "http"
}

// checkURLHasTLS is for the commands that use the HTTP listener alone, to which the
// TLS flags must then refer. SLUICE_CA_FILE or a profile may mean TLS for other commands.
func (a *app) checkURLHasTLS() error {
	url, err := a.givenURL()
	if a.tlsByFlag && strings.HasPrefix(url, "http://") {
		return usagef("--url (or SLUICE_URL) starts with http://, which means no TLS, and TLS is on (%s); correct one of them", tlsFlags)
	}
	return err
}

// findURL never leaves the host of --server.
func (a *app) findURL(ctx context.Context) (string, error) {
	said, err := a.greetingForHTTP(ctx)
	if err != nil {
		return "", err
	}
	host, _, _ := net.SplitHostPort(a.servers[0])
	if said == nil {
		return a.guessURL(host)
	}
	if _, err := strconv.ParseUint(said.HTTPPort, 10, 16); err != nil {
		return "", unreachablef("the HTTP listener of %s is off, and with it the schema registry; turn it on, or name another with --url", a.servers[0])
	}
	url := schemeFor(said.HTTPHasTLS) + "://" + net.JoinHostPort(host, said.HTTPPort)
	if a.wantsTLS() && !said.HTTPHasTLS && !address.IsLoopback(host) {
		return "", usagef("the HTTP listener of %s has no TLS; to use it all the same, give --url %s", a.servers[0], url)
	}
	if err := a.checkFingerprint(ctx, url, said.Fingerprint); err != nil {
		return "", unreachablef("%s has its HTTP listener on port %s, but %s does not lead there; give its address with --url: %v", a.servers[0], said.HTTPPort, url, err)
	}
	return url, nil
}

// greetingForHTTP allows for TLS flags, or their absence, that suit the HTTP listener alone.
func (a *app) greetingForHTTP(ctx context.Context) (*greeting.Greeting, error) {
	err := a.greet(ctx)
	var said *greeting.Greeting
	switch {
	case err == nil:
		return a.greeting, nil
	case errors.Is(err, errPortHasNoTLS):
		said = a.probe(ctx, a.servers[0], nil).greeting
	case errors.Is(err, errPortHasTLS):
		said = a.probe(ctx, a.servers[0], &tls.Config{InsecureSkipVerify: true}).greeting //nolint:gosec // It only learns a port, for a command without TLS.
	case ExitCode(err) == ExitUnreachable:
		return nil, fmt.Errorf("%w\nif only the HTTP listener can be reached, name it with --url", err)
	}
	if said == nil || said.HTTPPort == "" || said.HTTPHasTLS != a.wantsTLS() {
		return nil, err
	}
	return said, nil
}

// guessURL is for a broker that names no HTTP port. Anybody might listen on the usual one,
// so a login goes there only if a certificate vouches for the host.
func (a *app) guessURL(host string) (string, error) {
	if a.logsIn() && !a.wantsTLS() {
		return "", usagef("%s does not say where its schema registry is; give that with --url", a.servers[0])
	}
	_, port, _ := net.SplitHostPort(config.Default().HTTP)
	return schemeFor(a.wantsTLS()) + "://" + net.JoinHostPort(host, port), nil
}

// checkFingerprint sends no login.
func (a *app) checkFingerprint(ctx context.Context, url, want string) error {
	ctx, cancel := a.withTimeout(ctx)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+greeting.Path, nil)
	if err != nil {
		return err
	}
	// A transport, unlike a client, follows no redirect.
	resp, err := (&http.Transport{TLSClientConfig: a.tls, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusForbidden:
		return fmt.Errorf("it answers %s; the server's http_hosts may lack this name", resp.Status)
	case resp.Header.Get(greeting.Header) != want:
		return errors.New("another server answers")
	}
	return nil
}
