package config

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/sluice/sluice/internal/address"
)

// OIDC names the OpenID Connect issuer whose tokens log in. Issuer turns it on.
type OIDC struct {
	// Issuer is the URL that tokens carry as iss, and under which discovery is served.
	Issuer string `toml:"issuer" env:"ISSUER"`
	// Audience must be among a token's aud.
	Audience string `toml:"audience" env:"AUDIENCE"`
	// UserClaim, TenantClaim and GroupsClaim name claims. Dots lead into nested objects.
	UserClaim   string `toml:"user_claim" env:"USER_CLAIM"`
	TenantClaim string `toml:"tenant_claim" env:"TENANT_CLAIM"`
	GroupsClaim string `toml:"groups_claim" env:"GROUPS_CLAIM"`
	// OwnerGroup is the group whose members own the tenant that their token names.
	OwnerGroup string `toml:"owner_group" env:"OWNER_GROUP"`
	// CAFile holds the authorities to trust for the issuer, in place of the system's.
	CAFile string `toml:"ca_file" env:"CA_FILE"`
	// KeyLifetime is how long the issuer's keys are used before they are fetched again.
	KeyLifetime Duration `toml:"key_lifetime" env:"KEY_LIFETIME"`
}

// SecureURL reports whether nobody on the network can read or forge what passes
// to and from u: it is https, or http to this machine.
func SecureURL(u *url.URL) bool {
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && address.IsLoopback(u.Hostname())
}

func (o OIDC) problems() []error {
	if o == Default().Auth.OIDC {
		return nil
	}
	problems := []error{within("auth.oidc.key_lifetime", o.KeyLifetime, Duration(time.Second), Duration(24*time.Hour))}
	if o.Issuer == "" || o.Audience == "" {
		problems = append(problems, errors.New("single sign-on needs both auth.oidc.issuer and auth.oidc.audience"))
	}
	issuer, err := url.Parse(o.Issuer)
	if o.Issuer != "" && (err != nil || !SecureURL(issuer) || issuer.RawQuery != "" || issuer.Fragment != "") {
		problems = append(problems, fmt.Errorf("auth.oidc.issuer is %q; it must be an https URL with no query, or an http one on loopback", o.Issuer))
	}
	if o.UserClaim == "" {
		problems = append(problems, errors.New(`auth.oidc.user_claim is empty; it must name a claim, such as "sub"`))
	}
	if o.OwnerGroup != "" && (o.TenantClaim == "" || o.GroupsClaim == "") {
		problems = append(problems, errors.New("auth.oidc.owner_group needs auth.oidc.tenant_claim and auth.oidc.groups_claim"))
	}
	return problems
}
