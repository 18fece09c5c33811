// Package session keeps the console's logins. They are in the gateway's state, so that they
// outlast a restart or a takeover, and hold on every gateway of a fleet. The state has only
// a digest of each one's secret, which is not enough to use it.
//
// Memory is changed first, and the state as soon as it can be. So people can still log in
// while the disk is full or the cluster is away, which is when they need the console most.
package session

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/sluice/sluice/gateway/auth/sso"
	"github.com/sluice/sluice/internal/limit"
)

// Session is one browser's login. It is stored as JSON.
type Session struct {
	// Holder has the user's full name, and its tenant's.
	limit.Holder
	// TenantID tells that tenant from a later one of its name.
	TenantID string `json:",omitempty"`
	// Password changes when the user's password does. Token is set in its place after a login with one.
	Password []byte        `json:",omitempty"`
	Token    *sso.Identity `json:",omitempty"`
	// Used is when a person was last known to be at the page.
	Started, Used time.Time

	// revoked marks one that is over, although the state may still have it.
	revoked bool
	// unsaved marks one whose start or last use the state does not have yet.
	unsaved bool
}

// Lifetimes bound a session, from its last use and from its start.
type Lifetimes struct{ Idle, Total time.Duration }

// UseInterval is how often a use is worth recording.
func (l Lifetimes) UseInterval() time.Duration { return l.Idle / 20 }

func (s Session) isLive(l Lifetimes, now time.Time) bool {
	if s.revoked || s.Token != nil && now.After(s.Token.Expires) {
		return false
	}
	return now.Sub(s.Used) < l.Idle && now.Sub(s.Started) < l.Total
}

func keyOf(secret string) string {
	digest := sha256.Sum256([]byte(secret))
	return keyPrefix + hex.EncodeToString(digest[:])
}
