// Package auth knows the users and checks their logins: passwords, SCRAM and
// client certificates. It speaks neither protocol, and leaves rights to acl.
//
// Only salted keys are stored, in the gateway's state. An unknown user gets a
// challenge like a real one's, and fails where and when a wrong password does.
// The calls that take a context hash and wait, so no event loop may make them.
package auth

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/limit"
)

const (
	keyPrefix = "user/"
	// decoyKey holds the secret behind the salts of unknown users, so that those
	// last as long as real ones, on every gateway.
	decoyKey = "login/decoy"
)

// ErrFailed is all that a client is told of a wrong name or password.
var ErrFailed = errors.New("wrong user name or password")

// user is stored as JSON under keyPrefix and the name. It is never modified.
type user map[mechanism]*credential

// serial returns that of the user's credentials, which are loaded together.
func (u user) serial() uint64 { return cmp.Or(u[sha256Mechanism], u[sha512Mechanism]).serial }

// Users is every user who logs in with a password. Its methods may be called concurrently.
type Users struct {
	// Limit shows MaxUsers.
	Limit *limit.Limit

	state   *state.Store
	tenants *tenant.Table
	Secrets
	hashing  chan struct{}
	failures failures

	mu     sync.RWMutex
	stored map[string]user
	shapes map[shape]int
	// serial counts the changes to users, and loaded is set once those from before the start are in.
	serial uint64
	loaded bool
	// logins holds how to end each connection of a stored user.
	logins map[string]map[*func()]struct{}
	// deleted, if set, is told of every deletion.
	deleted func(name string)
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// Open loads the users, and follows them from then on.
func Open(s *state.Store, tenants *tenant.Table, secrets Secrets) (u *Users, err error) {
	u = &Users{
		state: s, tenants: tenants, Secrets: secrets, hashing: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)),
		stored: map[string]user{}, shapes: map[shape]int{}, logins: map[string]map[*func()]struct{}{},
	}
	u.Limit = limit.New("users", MaxUsers, u.Len)
	err = s.Watch(keyPrefix, u.apply)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.loaded = true
	return u, err
}

// Len counts the stored users.
func (u *Users) Len() int {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return len(u.stored)
}

func (u *Users) apply(changes []state.Entry) error {
	for _, c := range changes {
		var now user
		if c.Value != nil {
			if err := json.Unmarshal(c.Value, &now); err != nil {
				return fmt.Errorf("key %q: %w", c.Key, err)
			}
		}
		for _, end := range u.set(strings.TrimPrefix(c.Key, keyPrefix), now) {
			(*end)()
		}
	}
	return nil
}

// set returns the logins that the change ends.
func (u *Users) set(name string, now user) []*func() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for m, c := range u.stored[name] {
		u.shapes[m.shapeOf(c)]--
		if u.shapes[m.shapeOf(c)] == 0 {
			delete(u.shapes, m.shapeOf(c))
		}
	}
	u.serial++
	for m, c := range now {
		c.serial = u.serial
		c.untried.Store(u.loaded)
		u.shapes[m.shapeOf(c)]++
	}
	u.stored[name] = now
	if now != nil {
		return nil
	}
	delete(u.stored, name)
	if u.deleted != nil {
		u.deleted(name)
	}
	return slices.Collect(maps.Keys(u.logins[name]))
}

func (u *Users) findFull(name string) user {
	if name == Admin {
		return u.admin
	}
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.stored[name]
}

// Exists reports whether there is a user of that name.
func (u *Users) Exists(name string) bool { return u.IsStored(u.tenants.FullName(name)) }

// IsStored reports whether there is a user of that full name.
func (u *Users) IsStored(full string) bool { return len(u.findFull(full)) > 0 }

// OnDelete calls end when the user is deleted, until forget is called. It
// reports false if that has already happened. end must not block.
func (u *Users) OnDelete(name string, end func()) (forget func(), exists bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if name == Admin || u.stored[name] == nil {
		return func() {}, name == Admin
	}
	if u.logins[name] == nil {
		u.logins[name] = map[*func()]struct{}{}
	}
	u.logins[name][&end] = struct{}{}
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.logins[name], &end)
		if len(u.logins[name]) == 0 {
			delete(u.logins, name)
		}
	}, true
}
