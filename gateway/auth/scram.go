package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

// Scram is the server's side of one SCRAM exchange (RFC 5802), between its
// challenge and the client's proof. Libraries insist that the proof repeats the
// nonce exactly, which locks out librdkafka before 2.6.1: it puts its own nonce
// in front once more.
type Scram struct {
	// login is who the client claims to be.
	login string

	users     *Users
	mechanism mechanism
	header    string
	nonce     string
	// said is the exchange so far, which both sides sign.
	said string
}

const saslName = `((?:[^=,\x00]|=2C|=3D)+)`

var (
	clientFirst = regexp.MustCompile(`^([ny],(?:a=` + saslName + `)?,)(n=` + saslName + `,r=([!-+\--~]+)(?:,[a-zA-Z]+=[^,]*)*)$`)
	clientFinal = regexp.MustCompile(`^(c=([^,]*),r=([^,]*)(?:,[^,]*)*),p=([^,]*)$`)
	unescape    = strings.NewReplacer("=2C", ",", "=3D", "=").Replace
	encode      = base64.StdEncoding.EncodeToString
)

// maxScramBytes bounds the work that StartScram does on an event loop.
const maxScramBytes = 2048

// StartScram answers the client's first message, for ScramSHA256 or ScramSHA512. It does not block.
func (u *Users) StartScram(mechanismName string, message []byte) (s *Scram, challenge []byte, err error) {
	var parts []string
	if len(message) <= maxScramBytes {
		parts = clientFirst.FindStringSubmatch(string(message))
	}
	if parts == nil {
		return nil, nil, errors.New("the first SCRAM message is not of the form n,,n=USER,r=NONCE")
	}
	header, actAs, bare, name, nonce := parts[1], parts[2], parts[3], parts[4], parts[5]
	if actAs != "" && actAs != name {
		return nil, nil, ErrOtherIdentity
	}
	s = &Scram{login: unescape(name), users: u, mechanism: sha256Mechanism, header: header, nonce: nonce + rand.Text()}
	if mechanismName == ScramSHA512 {
		s.mechanism = sha512Mechanism
	}
	c := u.challenge(s.login, s.mechanism)
	challenge = fmt.Appendf(nil, "r=%s,s=%s,i=%d", s.nonce, encode(c.Salt), c.Iterations)
	s.said = bare + "," + string(challenge)
	return s, challenge, nil
}

// Finish checks the client's proof, and returns the user's full name and the server's
// proof. With an error, the name is the one that the client gave. It is called once.
func (s *Scram) Finish(ctx context.Context, from netip.Addr, message []byte) (name string, proof []byte, err error) {
	m := s.mechanism
	name, err = s.users.identify(ctx, from, s.login, func() (string, *credential) {
		clientProof := s.readProof(message)
		if len(clientProof) != m.hash().Size() {
			return "", nil
		}
		// The credentials are looked up anew, since a password may have changed since the challenge.
		clientKey := make([]byte, len(clientProof))
		for full, found := range s.users.accounts(s.login) {
			c := found[m]
			if c == nil {
				continue
			}
			subtle.XORBytes(clientKey, clientProof, m.sign(c.StoredKey, s.said))
			if hmac.Equal(m.sum(clientKey), c.StoredKey) {
				proof = []byte("v=" + encode(m.sign(c.ServerKey, s.said)))
				return full, c
			}
		}
		return "", nil
	})
	return name, proof, err
}

// readProof adds the client's last message to the exchange. It returns nil for one that does not belong to it.
func (s *Scram) readProof(message []byte) []byte {
	if len(message) > 2*maxScramBytes {
		return nil
	}
	parts := clientFinal.FindStringSubmatch(string(message))
	if parts == nil || parts[2] != encode([]byte(s.header)) || !strings.HasSuffix(parts[3], s.nonce) {
		return nil
	}
	s.said += "," + parts[1]
	proof, err := base64.StdEncoding.DecodeString(parts[4])
	if err != nil {
		return nil
	}
	return proof
}
