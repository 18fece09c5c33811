package auth

import (
	"context"
	"crypto/hmac"
	"errors"
	"net/netip"
	"strings"
)

// maxHashings bounds the salts that one login tries, so that it ends within FailureDelay.
const maxHashings = 16

// CheckPassword returns the full name of the user who has that login name and password.
// With an error, it returns the login name.
func (u *Users) CheckPassword(ctx context.Context, from netip.Addr, login, password string) (string, error) {
	return u.identify(ctx, from, login, func() (string, *credential) {
		digest := sha256Mechanism.sign(u.secret, password)
		if full, c := u.recallPassword(login, digest); c != nil {
			return full, c
		}
		return u.hashPassword(login, password, digest)
	})
}

// recallPassword finds a credential that the password has matched before, unless one
// that comes ahead of it has changed since, and might match too.
func (u *Users) recallPassword(login string, digest []byte) (string, *credential) {
	var newestAhead uint64
	for full, found := range u.accounts(login) {
		for _, c := range found {
			if proven := c.proven.Load(); proven != nil && proven.newestAhead >= newestAhead && hmac.Equal(proven.digest, digest) {
				return full, c
			}
		}
		newestAhead = max(newestAhead, found.serial())
	}
	return "", nil
}

// hashPassword hashes once for each salt, however many users share it.
func (u *Users) hashPassword(login, password string, digest []byte) (string, *credential) {
	type recipe struct {
		mechanism  mechanism
		salt       string
		iterations int32
	}
	keys := map[recipe][]byte{}
	matches := func(m mechanism, c *credential) bool {
		r := recipe{m, string(c.Salt), c.Iterations}
		if keys[r] == nil && len(keys) < maxHashings {
			made, err := m.fromPassword(password, c.Salt, c.Iterations)
			if err != nil {
				return false
			}
			keys[r] = made.StoredKey
		}
		return hmac.Equal(keys[r], c.StoredKey)
	}
	var newestAhead uint64
	for full, found := range u.accounts(login) {
		for _, m := range mechanisms {
			if c := found[m]; c != nil && matches(m, c) {
				c.proven.Store(&provenPassword{digest, newestAhead})
				return full, c
			}
		}
		newestAhead = max(newestAhead, found.serial())
	}
	for _, m := range mechanisms {
		matches(m, u.challenge(login, m)) // An unknown user costs as much as a wrong password.
	}
	return "", nil
}

// CompareKeys returns ErrFailed unless a stored user has, for each mechanism, a stored key
// with that SHA-256 hash. Repeated failures take turns, as those of logins do. The first
// are not delayed, since a file may change many users' passwords at once.
func (u *Users) CompareKeys(ctx context.Context, from netip.Addr, full string, digests map[string][]byte) error {
	return u.attemptFailingAfter(ctx, 0, from, full, func() bool { return u.hasKeys(full, digests) })
}

func (u *Users) hasKeys(full string, digests map[string][]byte) bool {
	u.mu.RLock()
	defer u.mu.RUnlock()
	for name, m := range mechanismsByName {
		c := u.stored[full][m]
		if c == nil || !hmac.Equal(sha256Mechanism.sum(c.StoredKey), digests[name]) {
			return false
		}
	}
	return true
}

// ErrOtherIdentity refuses a login that asks for the rights of somebody else.
var ErrOtherIdentity = errors.New("a user can act only under its own name")

// ParsePlain reads a SASL PLAIN message (RFC 4616). With lenient, as in the
// native protocol, the identity to act under may be left out and is ignored.
func ParsePlain(message []byte, lenient bool) (name, password string, err error) {
	parts := strings.SplitN(string(message), "\x00", 4)
	switch {
	case len(parts) == 2 && lenient:
		return parts[0], parts[1], nil
	case len(parts) != 3:
		return "", "", errors.New("a PLAIN message has three parts, with NUL between them")
	case parts[0] != "" && parts[0] != parts[1] && !lenient:
		return "", "", ErrOtherIdentity
	}
	return parts[1], parts[2], nil
}
