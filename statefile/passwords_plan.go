package statefile

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/tenancy"
)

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

// sharedSalts returns the salts that let users log in under short names which others may have too.
// A server without users has no others, and the file's own salts then spare each reset the hashing.
func (p *Plan) sharedSalts(ctx context.Context, users []string) (map[string]map[string]tenancy.Salt, error) {
	if len(p.have.users) == 0 && p.have.self.Tenant == "" {
		return nil, nil
	}
	return p.have.salts(ctx, users, tenancy.Salts)
}

// ownSalt is the same for all of a file's users who have one short name.
func (p *Plan) ownSalt(user string) tenancy.Salt {
	salt := hmac.New(sha256.New, p.file.saltKey)
	salt.Write([]byte(strings.TrimPrefix(user, tenantOf(p.tenantsByPrefix, user).namePrefix())))
	return tenancy.Salt{Bytes: salt.Sum(nil)[:saltBytes], Iterations: scramIterations}
}

func (p *Plan) setPasswords(ctx context.Context, passwords byName[*password], refused func(string, error)) error {
	names := slices.Sorted(maps.Keys(passwords))
	shared, err := p.sharedSalts(ctx, names)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(names, batchSize) {
		for _, m := range mechanisms { // A request may name each user only once.
			req := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
			for _, name := range batch {
				salt := shared[name][m.name]
				if len(salt.Bytes) < minSaltBytes {
					salt = p.ownSalt(name)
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
