package statefile

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"hash"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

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
	// minSaltBytes keeps another tenant's choice of salt from weakening this user's.
	minSaltBytes = 16
)

// password remembers its last hashes, since each takes milliseconds and a file may be applied often.
type password struct {
	// secret is "" for a password that nobody knows.
	secret string
	// salt is used where the server does not ask for another.
	salt tenancy.Salt

	mu   sync.Mutex
	last map[int8]saltedPassword
}

type saltedPassword struct {
	salt tenancy.Salt
	key  []byte
}

func newPassword(secret string) *password {
	return &password{secret: secret, salt: tenancy.Salt{Bytes: randomBytes(24), Iterations: scramIterations}, last: map[int8]saltedPassword{}}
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

// salts returns, for each user, tenancy.Salts or tenancy.OwnSalts by mechanism.
func (s Server) salts(ctx context.Context, users []string, which string) (map[string]map[string]tenancy.Salt, error) {
	found, err := s.records(ctx, tenancy.Member, users, tenancy.Salts)
	all := map[string]map[string]tenancy.Salt{}
	for name, r := range found {
		var salts map[string]tenancy.Salt
		err = errors.Join(err, json.Unmarshal([]byte(r.facts[which]), &salts))
		all[name] = salts
	}
	return all, err
}

// outdatedPasswords finds the users who have another password than the file gives.
func (p *Plan) outdatedPasswords(ctx context.Context) (map[string]bool, error) {
	var names []string
	for name, want := range p.file.users.sorted() {
		if have := p.have.users[name]; want.password != nil && have != nil && len(have.mechanisms) > 0 {
			names = append(names, name)
		}
	}
	salts, err := p.have.salts(ctx, names, tenancy.OwnSalts)
	if err != nil {
		return nil, err
	}
	questions := byName[edits]{}
	for _, name := range names {
		digests, err := p.file.users[name].password.digests(salts[name])
		if err != nil {
			return nil, err
		}
		questions[name] = edits{tenancy.PasswordDigests: &digests}
	}
	refusals, err := p.have.alter(ctx, tenancy.Member, questions, true)
	outdated := map[string]bool{}
	for name, refusal := range refusals.sorted() {
		if errors.Is(refusal, kerr.UnacceptableCredential) {
			outdated[name] = true
		} else {
			p.addf(p.file.users[name].line, "compare the password of %q: %w", name, refusal)
		}
	}
	return outdated, err
}

// setPasswords uses the salts that let users log in under their short names.
func (p *Plan) setPasswords(ctx context.Context, passwords byName[*password], refused func(string, error)) error {
	names := slices.Sorted(maps.Keys(passwords))
	shared, err := p.have.salts(ctx, names, tenancy.Salts)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(names, batchSize) {
		for _, m := range mechanisms { // A request may name each user only once.
			req := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
			for _, name := range batch {
				salt := shared[name][m.name]
				if len(salt.Bytes) < minSaltBytes {
					salt = passwords[name].salt
				}
				salted, err := passwords[name].salted(m, salt)
				if err != nil {
					return err
				}
				req.Upsertions = append(req.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
					Name: name, Mechanism: m.number, Iterations: salt.Iterations, Salt: salt.Bytes, SaltedPassword: salted,
				})
			}
			if err := p.alterCredentials(ctx, req, refused); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) alterCredentials(ctx context.Context, req *kmsg.AlterUserSCRAMCredentialsRequest, refused func(string, error)) error {
	resp, err := req.RequestWith(ctx, p.have.Kafka)
	if err != nil {
		return err
	}
	for _, result := range resp.Results {
		if err := refusalOf(result.ErrorCode, result.ErrorMessage); err != nil {
			refused(result.User, err)
		}
	}
	return nil
}
