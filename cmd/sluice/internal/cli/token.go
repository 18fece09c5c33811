package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/paths"
)

// tokenFlags say where a token for single sign-on comes from.
type tokenFlags struct {
	file          string
	url, clientID string
	scopes        []string
	// No flag has these.
	token, clientSecret string
}

func (f *tokenFlags) given() bool { return f.file+f.url+f.clientID+f.token != "" }

// tokenSource returns a token for each login.
type tokenSource = func(context.Context) (string, error)

func (a *app) addTokenFlags(cmd *cobra.Command) {
	a.addFileFlag(cmd, &a.tokenFlags.file, fileFlag{
		name: "token-file", variable: "SLUICE_TOKEN_FILE", check: paths.CheckInput,
		usage: "log in with the token in this `file`, or - for standard input (or SLUICE_TOKEN_FILE, SLUICE_TOKEN)",
	})
	a.tokenFlags.token, a.tokenFlags.clientSecret = strings.TrimSpace(os.Getenv("SLUICE_TOKEN")), os.Getenv("SLUICE_OAUTH_CLIENT_SECRET")
	f := cmd.PersistentFlags()
	f.StringVar(&a.tokenFlags.url, "oauth-token-url", os.Getenv("SLUICE_OAUTH_TOKEN_URL"),
		"get tokens from this `URL`, with the secret in SLUICE_OAUTH_CLIENT_SECRET (or SLUICE_OAUTH_TOKEN_URL)")
	f.StringVar(&a.tokenFlags.clientID, "oauth-client-id", os.Getenv("SLUICE_OAUTH_CLIENT_ID"), "the `id` to get tokens as (or SLUICE_OAUTH_CLIENT_ID)")
	f.StringSliceVar(&a.tokenFlags.scopes, "oauth-scope", strings.Fields(os.Getenv("SLUICE_OAUTH_SCOPE")), "`scopes` to ask for (or SLUICE_OAUTH_SCOPE)")
}

func (f *tokenFlags) fromIssuer() bool { return f.url != "" || f.clientID != "" }

func (a *app) checkOneLogin() error {
	f := a.tokenFlags
	if f.file+f.token != "" && f.fromIssuer() || a.user != "" && f.given() {
		return usagef("give one way to log in: --user, a token (--token-file or SLUICE_TOKEN), or --oauth-token-url")
	}
	return nil
}

// prepareToken leaves a.token nil if the command is not to log in with one.
func (a *app) prepareToken() error {
	err := a.checkOneLogin()
	switch f := a.tokenFlags; {
	case err != nil, a.token != nil:
	case f.fromIssuer():
		a.token, err = a.tokensFromIssuer()
	case f.file != "":
		a.token, err = tokensFromFile(f.file)
	case f.token != "":
		a.token = func(context.Context) (string, error) { return f.token, nil }
	}
	return err
}

func readToken(path string) (string, error) {
	content, err := readText(path)
	if err != nil {
		return "", err
	}
	words := strings.Fields(content)
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold a token and nothing else", path)
	}
	return words[0], nil
}

// tokensFromFile reads a regular file again for each login, since another program may
// keep it fresh. A pipe can be read only once.
func tokensFromFile(path string) (tokenSource, error) {
	read := func(context.Context) (string, error) { return readToken(path) }
	first, err := read(context.Background())
	if info, statErr := os.Stat(path); path == "-" || statErr != nil || !info.Mode().IsRegular() {
		return func(context.Context) (string, error) { return first, nil }, err
	}
	return read, err
}

var errIssuerFlags = usagef("--oauth-token-url, --oauth-client-id and SLUICE_OAUTH_CLIENT_SECRET go together")

func (f *tokenFlags) checkIssuer() error {
	if f.url == "" || f.clientID == "" {
		return errIssuerFlags
	}
	if parsed, err := url.Parse(f.url); err != nil || !config.SecureURL(parsed) {
		return usagef("--oauth-token-url is %q; it must be an https URL, or an http one on loopback", f.url)
	}
	return nil
}

// tokensFromIssuer uses OAuth's client credentials grant.
func (a *app) tokensFromIssuer() (tokenSource, error) {
	f := a.tokenFlags
	if f.clientSecret == "" {
		return nil, errIssuerFlags
	}
	if err := f.checkIssuer(); err != nil {
		return nil, err
	}
	grant := clientcredentials.Config{ClientID: f.clientID, ClientSecret: f.clientSecret, TokenURL: f.url, Scopes: f.scopes}
	tokens := grant.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: a.timeout}))
	next := func(context.Context) (string, error) {
		token, err := tokens.Token()
		if err != nil {
			return "", fmt.Errorf("%w: get a token from %s: %w", client.ErrUnauthorized, f.url, err)
		}
		return token.AccessToken, nil
	}
	_, err := next(context.Background())
	return next, err
}
