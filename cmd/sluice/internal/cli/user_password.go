package cli

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"hash"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/tenancy"
)

const (
	scramIterations = 4096
	// minSaltBytes keeps another tenant's choice of salt from weakening this user's.
	minSaltBytes = 16
)

var scramHashes = map[kadm.ScramMechanism]func() hash.Hash{kadm.ScramSha256: sha256.New, kadm.ScramSha512: sha512.New}

func setPassword(ctx context.Context, kafka *kgo.Client, name, password string) (err error) {
	salts := sharedSalts(ctx, kafka, name)
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha512, kadm.ScramSha256} {
		credential := kadm.UpsertSCRAM{User: name, Mechanism: mechanism, Iterations: scramIterations, Password: password}
		if salt := salts[mechanism.String()]; len(salt.Bytes) >= minSaltBytes {
			newHash := scramHashes[mechanism]
			credential.Password, credential.Salt, credential.Iterations = "", salt.Bytes, salt.Iterations
			credential.SaltedPassword, err = pbkdf2.Key(newHash, password, salt.Bytes, int(salt.Iterations), newHash().Size())
			if err != nil {
				return err
			}
		}
		if err := alterUser(ctx, kadm.NewClient(kafka), name, nil, []kadm.UpsertSCRAM{credential}); err != nil {
			return err
		}
	}
	return nil
}

// sharedSalts returns none if the server has no tenants or knows of none. Any salt will do then.
func sharedSalts(ctx context.Context, kafka *kgo.Client, name string) (salts map[string]tenancy.Salt) {
	found, _ := describeResources(ctx, kafka, tenancy.Member, name, tenancy.Salts)
	if len(found) != 1 || json.Unmarshal([]byte(found[0].configs[tenancy.Salts]), &salts) != nil {
		return nil
	}
	return salts
}
