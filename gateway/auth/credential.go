package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"hash"
	"sync/atomic"
)

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
)

// Kafka's bounds on the cost of a credential.
const (
	minIterations = 4096
	maxIterations = 16384
)

// mechanism is a SCRAM mechanism, by Kafka's number for it.
type mechanism int8

const (
	sha256Mechanism mechanism = 1
	sha512Mechanism mechanism = 2
)

var mechanisms = []mechanism{sha256Mechanism, sha512Mechanism}

var mechanismsByName = map[string]mechanism{ScramSHA256: sha256Mechanism, ScramSHA512: sha512Mechanism}

func (m mechanism) hash() hash.Hash {
	if m == sha512Mechanism {
		return sha512.New()
	}
	return sha256.New()
}

func (m mechanism) sum(data []byte) []byte {
	h := m.hash()
	h.Write(data)
	return h.Sum(nil)
}

func (m mechanism) sign(key []byte, text string) []byte {
	h := hmac.New(m.hash, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// credential is what RFC 5802 has a server keep. It is not enough to log in with.
type credential struct {
	Salt       []byte `json:"salt"`
	Iterations int32  `json:"iterations"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`

	// serial is higher for a credential that this gateway learnt of later.
	serial uint64
	// untried is set from a change of password until its first login under a short name.
	untried atomic.Bool
	// proven spares HTTP clients, which send the password with every request, from paying for it each time.
	proven atomic.Pointer[provenPassword]
}

// provenPassword is the password that last matched a credential.
type provenPassword struct {
	// digest is a keyed hash of it.
	digest []byte
	// newestAhead is the highest serial of the credentials that were tried first, and did not match.
	newestAhead uint64
}

func (m mechanism) fromSalted(saltedPassword, salt []byte, iterations int32) *credential {
	return &credential{
		Salt: salt, Iterations: iterations,
		StoredKey: m.sum(m.sign(saltedPassword, "Client Key")), ServerKey: m.sign(saltedPassword, "Server Key"),
	}
}

// fromPassword takes the password's bytes as they are, with no SASLprep, as
// Kafka's clients and the native ones do.
func (m mechanism) fromPassword(password string, salt []byte, iterations int32) (*credential, error) {
	salted, err := pbkdf2.Key(m.hash, password, salt, int(iterations), m.hash().Size())
	return m.fromSalted(salted, salt, iterations), err
}

// shape is what a challenge gives away about the tool that made a credential.
type shape struct {
	mechanism  mechanism
	iterations int32
	saltBytes  int
	// text marks a salt of digits and small letters, as Java's tools make.
	text bool
}

const textAlphabet = "0123456789abcdefghijklmnopqrstuvwxyz"

func (m mechanism) shapeOf(c *credential) shape {
	s := shape{m, c.Iterations, len(c.Salt), true}
	for _, b := range c.Salt {
		s.text = s.text && ('0' <= b && b <= '9' || 'a' <= b && b <= 'z')
	}
	return s
}

// decoy returns a credential that no password matches, with a salt that stays
// the same for the name.
func (s shape) decoy(key []byte, name string) *credential {
	salt := sha3.SumSHAKE256(s.mechanism.sign(key, name), s.saltBytes)
	if s.text {
		for i, b := range salt {
			salt[i] = textAlphabet[int(b)%len(textAlphabet)]
		}
	}
	none := make([]byte, s.mechanism.hash().Size())
	return &credential{Salt: salt, Iterations: s.iterations, StoredKey: none, ServerKey: none}
}
