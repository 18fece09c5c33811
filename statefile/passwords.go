package statefile

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"hash"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/tenancy"
)

type mechanism struct {
	name   string
	number int8
	hash   func() hash.Hash
}

var mechanisms = []mechanism{{"SCRAM-SHA-256", 1, sha256.New}, {"SCRAM-SHA-512", 2, sha512.New}}

const (
	scramIterations = 4096
	saltBytes       = 24
	// minSaltBytes keeps another tenant's choice of salt from weakening this user's.
	minSaltBytes = 16
)

// password remembers its last hashes, since each takes milliseconds and a file may be applied often.
type password struct {
	// secret is "" for a password that nobody knows.
	secret string

	mu   sync.Mutex
	last map[int8]saltedPassword
}

type saltedPassword struct {
	salt tenancy.Salt
	key  []byte
}

func newPassword(secret string) *password {
	return &password{secret: secret, last: map[int8]saltedPassword{}}
}

// unknownPassword lets a user exist, which takes a credential, while nobody can log in as it.
func unknownPassword() *password { return newPassword("") }

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// salted returns what RFC 5802 calls SaltedPassword.
func (p *password) salted(m mechanism, salt tenancy.Salt) ([]byte, error) {
	if p.secret == "" {
		return randomBytes(m.hash().Size()), nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.last[m.number]; last.salt.Iterations == salt.Iterations && slices.Equal(last.salt.Bytes, salt.Bytes) {
		return last.key, nil
	}
	key, err := pbkdf2.Key(m.hash, p.secret, salt.Bytes, int(salt.Iterations), m.hash().Size())
	if err == nil {
		p.last[m.number] = saltedPassword{salt, key}
	}
	return key, err
}

// digests returns the value of tenancy.PasswordDigests for a user who has those salts.
func (p *password) digests(salts map[string]tenancy.Salt) (string, error) {
	digests := map[string][]byte{}
	for _, m := range mechanisms {
		salted, err := p.salted(m, salts[m.name])
		if err != nil {
			return "", err
		}
		clientKey, storedKey := hmac.New(m.hash, salted), m.hash()
		clientKey.Write([]byte("Client Key"))
		storedKey.Write(clientKey.Sum(nil))
		digest := sha256.Sum256(storedKey.Sum(nil))
		digests[m.name] = digest[:]
	}
	encoded, err := json.Marshal(digests)
	return string(encoded), err
}
