package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/profile"
	"github.com/sluice/sluice/internal/address"
)

// useProfile fills in what the flags and the variables leave open. Flags come first, then
// a profile that --profile names, then variables, and then any other profile.
func (a *app) useProfile(cmd *cobra.Command) error {
	flags := cmd.Flags()
	a.tlsByFlag = a.useTLS || a.certFile != "" || flags.Changed("tls-ca") && a.caFile != ""
	name, p, err := a.chosenProfile()
	if p == nil {
		return err
	}
	named := flags.Changed("profile")
	if named {
		a.ignoreVariables(cmd)
	}
	if !flags.Changed("server") && (named || os.Getenv("SLUICE_SERVER") == "") {
		a.server = p.Server
	}
	// Of a profile for another server, only the trust in an authority can be meant.
	if !sameServers(a.server, p.Server) {
		a.profileNote = fmt.Sprintf("The profile %s is for another server, so its login was not used.", name)
		if named {
			a.useTrust(cmd, p)
		}
		return nil
	}
	if a.url != "" && !sameURL(a.url, p.URL) && p.IsSet() {
		a.profileNote = fmt.Sprintf("The profile %s is for another --url, so its login was not sent there; \"sluice profile set\" can store this one.", name)
		if a.logsIn() {
			p.Login = profile.Login{}
		} else {
			a.noLoginAtURL = true
		}
	}
	a.profileName, a.profileNote = name, cmp.Or(a.profileNote, fmt.Sprintf("The profile %s is in use.", name))
	a.url = cmp.Or(a.url, p.URL)
	a.useTrust(cmd, p)
	if a.certFile == "" {
		a.certFile, a.keyFile = p.CertFile, p.KeyFile
	}
	if flags.Changed("password-file") || !named && a.passwordFile+os.Getenv("SLUICE_PASSWORD") != "" {
		p.Password, p.PasswordFile = "", ""
	}
	a.useLogin(p.Login)
	return nil
}

// chosenProfile returns nil for none.
func (a *app) chosenProfile() (name string, _ *profile.Profile, err error) {
	name = a.profile
	if name == "" {
		name, err = profile.Current()
	}
	if err != nil || name == "" || name == profile.None {
		return "", nil, err
	}
	p, err := profile.Load(name)
	return name, p, err
}

// ignoreVariables keeps what was exported for another server out of a named profile's way.
// The variables for a password or a client secret stay, for a profile that has none.
func (a *app) ignoreVariables(cmd *cobra.Command) {
	for flag, value := range map[string]*string{
		"url": &a.url, "user": &a.user, "token-file": &a.tokenFlags.file,
		"oauth-token-url": &a.tokenFlags.url, "oauth-client-id": &a.tokenFlags.clientID, "tls-ca": &a.caFile,
	} {
		if !cmd.Flags().Changed(flag) {
			*value = ""
		}
	}
	if !cmd.Flags().Changed("oauth-scope") {
		a.tokenFlags.scopes = nil
	}
	a.tokenFlags.token = ""
}

func (a *app) useTrust(cmd *cobra.Command, p *profile.Profile) {
	if !cmd.Flags().Changed("tls") {
		a.useTLS = p.TLS || p.CertFile != ""
	}
	a.caFile = cmp.Or(a.caFile, p.CAFile)
}

// useLogin takes a profile's login whole or not at all, so that its secrets go to nobody
// but the server and the issuer that it names.
func (a *app) useLogin(login profile.Login) {
	if a.tokenFlags.given() || a.user != "" && a.user != login.User {
		return
	}
	a.user = login.User
	if login.Password+login.PasswordFile != "" {
		a.passwordFile, a.password = login.PasswordFile, login.Password
	}
	a.tokenFlags = tokenFlags{
		file: login.TokenFile, token: login.Token, url: login.OAuthTokenURL, clientID: login.OAuthClientID, scopes: login.OAuthScopes,
		clientSecret: cmp.Or(login.OAuthClientSecret, a.tokenFlags.clientSecret),
	}
}

// sameServers reports whether all the given addresses are among those of a profile.
func sameServers(given, saved string) bool {
	known := address.Split(saved)
	return !slices.ContainsFunc(address.Split(given), func(one string) bool {
		return !slices.ContainsFunc(known, func(other string) bool { return withoutScheme(one) == withoutScheme(other) })
	})
}

func withoutScheme(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	return strings.ToLower(strings.TrimSuffix(address, "/"))
}

func sameURL(given, saved string) bool {
	return strings.EqualFold(strings.TrimRight(given, "/ "), strings.TrimRight(saved, "/ "))
}
