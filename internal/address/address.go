// Package address reads network addresses as people paste them: host:port, with or
// without a scheme such as Kafka's SASL_SSL:// before it.
//
// A scheme never changes a setting. It is a claim about the settings, and a claim
// that they do not bear out is an error, so that nobody believes in encryption or a
// login that is not there.
package address

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Use is what the settings say of the connections to an address.
type Use struct {
	// Web is set for HTTP, and not for the Kafka and native protocols.
	Web        bool
	TLS, Login bool
	// LoginOptional says that a client certificate may stand in for the login.
	LoginOptional bool
	// TLSBy and LoginBy name the settings that turn each on, for messages.
	TLSBy, LoginBy string
}

// claim is what a scheme says of TLS or of logins.
type claim int

const (
	unsaid claim = iota
	with
	without
)

type scheme struct{ tls, login claim }

var (
	wireSchemes = map[string]scheme{
		"PLAINTEXT": {without, without}, "SSL": {with, without}, "SASL_PLAINTEXT": {without, with}, "SASL_SSL": {with, with},
		"TCP": {}, "KAFKA": {}, "TLS": {tls: with}, "KAFKA+SSL": {tls: with},
	}
	webSchemes = map[string]scheme{"HTTP": {tls: without}, "HTTPS": {tls: with}}
)

// Split returns the addresses in lists that have commas between them.
func Split(lists ...string) (addresses []string) {
	for _, list := range lists {
		for item := range strings.SplitSeq(list, ",") {
			if item = strings.TrimSpace(item); item != "" {
				addresses = append(addresses, item)
			}
		}
	}
	return addresses
}

// Bare returns an address without its scheme, a final slash and the spaces around
// it. Whether the rest is a host:port is for the caller to say. An error starts
// with name, which is the flag or key.
func Bare(name, text string, use Use) (string, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "@") { // It is not quoted, since it may hold a password.
		return "", fmt.Errorf("%s has a user or password in an address; give host:port alone", name)
	}
	typed, rest, found := strings.Cut(text, "://")
	if !found {
		return strings.TrimSuffix(text, "/"), nil
	}
	rest = strings.TrimSuffix(rest, "/")
	err := use.check(typed)
	if strings.ContainsAny(rest, "/?#,") {
		err = errors.New("give one host:port, with nothing after it")
	}
	if err != nil {
		return "", fmt.Errorf("%s has %q: %w", name, text, err)
	}
	return rest, nil
}

func (u Use) check(typed string) error {
	schemes := wireSchemes
	if u.Web {
		schemes = webSchemes
	}
	s, known := schemes[strings.ToUpper(typed)]
	switch {
	case !known:
		// A broker's own name for a listener, such as INTERNAL, does not say whether it has TLS.
		return fmt.Errorf("leave %s:// out, or use one of %s", typed, strings.Join(slices.Sorted(maps.Keys(schemes)), ", "))
	case s.tls == with && !u.TLS:
		return fmt.Errorf("%s:// means TLS, which is off; turn it on with %s, or correct the address", typed, u.TLSBy)
	case s.tls == without && u.TLS:
		return fmt.Errorf("%s:// means no TLS, which is on (%s); correct one of them", typed, u.TLSBy)
	case s.login == with && !u.Login:
		return fmt.Errorf("%s:// means a SASL login, and there is none; give one with %s, or correct the address", typed, u.LoginBy)
	case s.login == without && u.Login && !u.LoginOptional:
		return fmt.Errorf("%s:// means no SASL login, and there is one (%s); correct one of them", typed, u.LoginBy)
	}
	return nil
}

// IsLoopback reports whether a host is this machine, without asking a resolver.
func IsLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
