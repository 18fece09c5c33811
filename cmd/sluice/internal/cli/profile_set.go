package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/profile"
)

func setProfileCommand() *cobra.Command {
	a := new(app)
	cmd := &cobra.Command{
		Use:   "set NAME --server ADDRESSES",
		Short: "Create or change a profile",
		Long: "Store the connection flags that are given under a name. Others stay as they are, and an empty value removes one.\n\n" +
			"A file's path is stored, and the file is read at each use. The secret itself is stored if it comes from\n" +
			"standard input (--password-file - or --token-file -), SLUICE_PASSWORD, SLUICE_OAUTH_CLIENT_SECRET or the prompt.",
		Example: "  sluice profile set prod --server kafka.example.com:9093 --tls --user alice\n  sluice profile use prod",
		Aliases: []string{"create"}, Args: cobra.ExactArgs(1), ValidArgsFunction: completeProfiles,
		RunE: func(cmd *cobra.Command, args []string) error { return a.setProfile(cmd, args[0]) },
	}
	a.addConnectionFlags(cmd)
	a.addURLFlag(cmd)
	return cmd
}

func (a *app) setProfile(cmd *cobra.Command, name string) error {
	a.ignoreVariables(cmd)
	if err := cmp.Or(Usage(profile.CheckName(name)), a.checkFileFlags()); err != nil {
		return err
	}
	p, err := profile.Load(name)
	if errors.Is(err, profile.ErrNotFound) {
		p, err = new(profile.Profile), nil
	}
	if err != nil {
		return err
	}
	changed := cmd.Flags().Changed
	if changed("server") && p.Server != "" && !sameServers(a.server, p.Server) {
		a.say("The profile is now for another server, so it keeps nothing of the old one.")
		p = new(profile.Profile)
	}
	for flag, set := range map[string]func(){
		"server": func() { p.Server = a.server }, "url": func() { p.URL = a.url }, "tls": func() { p.TLS = a.useTLS },
		"tls-ca": func() { p.CAFile = a.caFile }, "tls-cert": func() { p.CertFile = a.certFile }, "tls-key": func() { p.KeyFile = a.keyFile },
	} {
		if changed(flag) {
			set()
		}
	}
	if p.Server == "" {
		return usagef("a new profile needs --server")
	}
	if slices.ContainsFunc([]string{"user", "password-file", "token-file", "oauth-token-url", "oauth-client-id", "oauth-scope"}, changed) {
		if !changed("user") && changed("password-file") {
			a.user = p.User
		}
		if a.user == "" && changed("password-file") {
			return usagef("--password-file needs --user")
		}
		if p.Login, err = a.loginToSave(); err != nil {
			return err
		}
	}
	if err := checkProfile(p); err != nil {
		return err
	}
	if err := p.Save(name); err != nil {
		return err
	}
	a.say(`Saved the profile %s. Choose it with --profile %[1]s, or for all commands with "sluice profile use %[1]s".`, name)
	return nil
}

// loginToSave replaces a profile's login whole, so that no secret outlives its user.
func (a *app) loginToSave() (login profile.Login, err error) {
	f := a.tokenFlags
	if err := a.checkOneLogin(); err != nil {
		return login, err
	}
	switch {
	case a.user != "":
		login.User = a.user
		if a.passwordFile != "" && a.passwordFile != "-" {
			login.PasswordFile = a.passwordFile
		} else if a.passwordFile == "-" || os.Getenv("SLUICE_PASSWORD") != "" || isTerminal(os.Stdin) {
			login.Password, err = a.secret(a.passwordFile, "SLUICE_PASSWORD", "--password-file", "Password to store for "+a.user+" (or none, to be asked each time)", false)
		}
		if errors.Is(err, errEmptyPassword) {
			err = nil
		}
	case f.file == "-":
		login.Token, err = readToken(f.file)
	case f.file != "":
		login.TokenFile = f.file
	case f.fromIssuer() || len(f.scopes) > 0:
		login = profile.Login{OAuthTokenURL: f.url, OAuthClientID: f.clientID, OAuthClientSecret: f.clientSecret, OAuthScopes: f.scopes}
		err = f.checkIssuer()
	}
	return login, err
}

// checkProfile finds now what would fail at each use, short of asking the server.
func checkProfile(p *profile.Profile) error {
	dir, err := os.Getwd()
	if err := cmp.Or(err, p.Resolve(dir)); err != nil {
		return err
	}
	if strings.Contains(p.URL, "@") {
		return usagef("--url has a user or password in it; give those with --user")
	}
	trial := app{server: p.Server, url: p.URL, useTLS: p.TLS, caFile: p.CAFile, certFile: p.CertFile, keyFile: p.KeyFile}
	trial.useLogin(p.Login)
	_, serverErr := trial.addresses()
	_, urlErr := trial.givenURL()
	return cmp.Or(serverErr, urlErr, trial.loadTLS())
}
