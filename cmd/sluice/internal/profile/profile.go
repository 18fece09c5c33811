// Package profile keeps named settings for reaching a server: a TOML file for each,
// which only its owner may read. No error quotes a file, since it may hold a secret.
package profile

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sluice/sluice/internal/paths"
)

// Profile has the flags of the same names.
type Profile struct {
	Server   string `toml:"server" json:"server"`
	URL      string `toml:"url,omitempty" json:"url,omitempty"`
	TLS      bool   `toml:"tls,omitempty" json:"tls,omitempty"`
	CAFile   string `toml:"tls_ca,omitempty" json:"tls_ca,omitempty"`
	CertFile string `toml:"tls_cert,omitempty" json:"tls_cert,omitempty"`
	KeyFile  string `toml:"tls_key,omitempty" json:"tls_key,omitempty"`
	Login
}

// Login is a user, a token, or a client of an OAuth issuer.
type Login struct {
	User         string `toml:"user,omitempty" json:"user,omitempty"`
	Password     string `toml:"password,omitempty" json:"password,omitempty"`
	PasswordFile string `toml:"password_file,omitempty" json:"password_file,omitempty"`

	Token     string `toml:"token,omitempty" json:"token,omitempty"`
	TokenFile string `toml:"token_file,omitempty" json:"token_file,omitempty"`

	OAuthTokenURL     string   `toml:"oauth_token_url,omitempty" json:"oauth_token_url,omitempty"`
	OAuthClientID     string   `toml:"oauth_client_id,omitempty" json:"oauth_client_id,omitempty"`
	OAuthClientSecret string   `toml:"oauth_client_secret,omitempty" json:"oauth_client_secret,omitempty"`
	OAuthScopes       []string `toml:"oauth_scope,omitempty" json:"oauth_scope,omitempty"`
}

// Method says how a login is made, or is empty for none.
func (l Login) Method() string {
	switch {
	case l.User != "":
		return "user " + l.User
	case l.Token != "" || l.TokenFile != "":
		return "token"
	case l.OAuthTokenURL != "" || l.OAuthClientID != "":
		return "oauth " + l.OAuthClientID
	}
	return ""
}

// IsSet reports whether there is a login.
func (l Login) IsSet() bool { return l.Method() != "" }

func (l *Login) secrets() []*string { return []*string{&l.Password, &l.Token, &l.OAuthClientSecret} }

func (l Login) hasSecret() bool { return l.Password+l.Token+l.OAuthClientSecret != "" }

// Hidden returns a copy that may be shown.
func (p Profile) Hidden() Profile {
	for _, secret := range p.secrets() {
		if *secret != "" {
			*secret = "(hidden)"
		}
	}
	p.URL, p.OAuthTokenURL = paths.HideSecrets(p.URL), paths.HideSecrets(p.OAuthTokenURL)
	return p
}

// Text returns the profile as its file has it.
func (p Profile) Text() ([]byte, error) { return toml.Marshal(p) }

// Resolve checks the profile's paths, and makes them absolute by taking them to start in dir.
func (p *Profile) Resolve(dir string) error {
	for key, path := range map[string]*string{
		"tls_ca": &p.CAFile, "tls_cert": &p.CertFile, "tls_key": &p.KeyFile, "password_file": &p.PasswordFile, "token_file": &p.TokenFile,
	} {
		if *path == "" {
			continue
		}
		if err := paths.CheckFile(key, *path); err != nil {
			return err
		}
		if !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	return nil
}

func parse(text []byte) (*Profile, error) {
	if !bytes.Contains(text, []byte("\n")) { // TOML knows no lines that end in CR alone.
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	var p Profile
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&p)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return nil, fmt.Errorf("line %d: unknown key %.40q; a key is a flag's name with _ for -, such as tls_ca", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if invalid, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := invalid.Position()
		return nil, fmt.Errorf(`line %d, column %d: it is not TOML, or the value is of the wrong type; a line is like server = "host:9092", with plain spaces and quotes`, line, column)
	}
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSpace(p.Server) == "":
		return nil, errors.New("it names no server")
	case p.Password != "" && p.PasswordFile != "", p.Token != "" && p.TokenFile != "":
		return nil, errors.New("it has both a secret and a file for it")
	}
	return &p, nil
}
