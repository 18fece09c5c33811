package auth

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/tenancy"
)

// Members of several tenants can have one short name, and their passwords tell them
// apart. If only one could use it, an owner would learn from its own user's logins
// which names other tenants have.
//
// SCRAM sends one salt before it sees a proof, so there a name serves only the users
// whose credentials have that salt. Salts tells a tool which one to use.

// maxLoginBytes is more than any prefix and short name have together.
const maxLoginBytes = 2 * maxNameBytes

// accounts yields the full name and the credentials of each user who can log in under a
// name. The user who has had it longest comes first, so no newcomer takes a login over.
func (u *Users) accounts(login string) iter.Seq2[string, user] {
	return func(yield func(string, user) bool) {
		holder := u.tenants.FullName(login)
		if found := u.findFull(holder); len(found) > 0 && !yield(holder, found) {
			return
		}
		for _, full := range u.tenants.Namesakes(login) {
			if found := u.findFull(full); full != holder && len(found) > 0 && !yield(full, found) {
				return
			}
		}
	}
}

// Claimed returns the full names of the first few users who can log in under a name.
func (u *Users) Claimed(login string, most int) (names []string) {
	for full := range u.accounts(login) {
		names = append(names, full)
		if len(names) == most {
			break
		}
	}
	return names
}

// firstCredential returns nil if nobody logs in under the name with that mechanism.
func (u *Users) firstCredential(login string, m mechanism) *credential {
	for _, found := range u.accounts(login) {
		if found[m] != nil {
			return found[m]
		}
	}
	return nil
}

// challenge returns the credential whose salt and iterations answer a name.
func (u *Users) challenge(login string, m mechanism) *credential {
	found := u.firstCredential(login, m)
	// A member has one salt under both its names. Unknown names must look the same,
	// or two challenges would tell anybody that acme has a bob.
	// Each dot costs a look-up, so a name that is too long to be anybody's gets none.
	for found == nil && u.tenants.Len() > 0 && len(login) <= maxLoginBytes && tenancy.PrefixOf(login) != "" {
		login = login[len(tenancy.PrefixOf(login)):]
		found = u.firstCredential(login, m)
	}
	// The decoy is made either way, so that both take as long.
	return cmp.Or(found, u.decoy(login, m))
}

// Salts returns, by mechanism, what SCRAM answers to a user's short name, whether or not
// anybody has it. New credentials that use it can log in under that name, and change
// nothing that others can see. Without tenants no name is shared, and there are none.
func (u *Users) Salts(full string) map[string]tenancy.Salt {
	if u.tenants.Len() == 0 {
		return nil
	}
	short, _ := u.tenants.Of(full).Short(full)
	return u.SaltsOfLogin(short)
}

// SaltsOfLogin returns, by mechanism, what SCRAM answers to a name.
func (u *Users) SaltsOfLogin(login string) map[string]tenancy.Salt {
	salts := map[string]tenancy.Salt{}
	for name, m := range mechanismsByName {
		c := u.challenge(login, m)
		salts[name] = tenancy.Salt{Bytes: slices.Clone(c.Salt), Iterations: c.Iterations}
	}
	return salts
}

// decoy returns a credential in the commonest shape, which no password matches.
func (u *Users) decoy(login string, m mechanism) *credential {
	best, most := shape{m, minIterations, 24, false}, 0
	u.mu.RLock()
	for s, n := range u.shapes {
		if s.mechanism == m && cmp.Or(n-most, int(s.iterations-best.iterations), s.saltBytes-best.saltBytes) > 0 {
			best, most = s, n
		}
	}
	u.mu.RUnlock()
	key := u.state.Get(decoyKey)
	if key == nil {
		key = u.secret
	}
	return best.decoy(key, login)
}
