package auth

import "fmt"

// Admin is the superuser whose password comes from the environment.
const Admin = "admin"

// Secrets are the keys that are never stored. Making them takes milliseconds, so a
// server keeps them when it loads its users again.
type Secrets struct {
	admin user
	// adminDigest is that of admin's password, with no salt.
	adminDigest []byte
	// secret lasts as long as the process.
	secret []byte
}

// NewSecrets hashes the password of Admin, who exists only if it has one.
func NewSecrets(adminPassword string) (s Secrets, err error) {
	s = Secrets{admin: user{}, secret: randomBytes(32)}
	if adminPassword == "" {
		return s, nil
	}
	s.adminDigest = sha256Mechanism.sum([]byte(adminPassword))
	for _, m := range mechanisms {
		if s.admin[m], err = m.fromPassword(adminPassword, randomBytes(24), minIterations); err != nil {
			return s, fmt.Errorf("hash the password of %s: %w", Admin, err)
		}
	}
	return s, nil
}
