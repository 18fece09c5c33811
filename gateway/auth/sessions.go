package auth

import "encoding/json"

// PasswordStamp returns a value that changes when a user's password does, or nil if there is
// no such user. It is the same on every gateway, and tells nothing to whoever lacks the secret.
func (u *Users) PasswordStamp(full, secret string) []byte {
	found := u.findFull(full)
	if len(found) == 0 {
		return nil
	}
	// Admin's credentials are salted anew at each start.
	password := u.adminDigest
	if full != Admin {
		password, _ = json.Marshal(found) // It was read from JSON.
	}
	return sha256Mechanism.sign([]byte(secret), string(password))
}

// OnAnyDelete has deleted called with the full name of each user who is deleted, on any gateway. It must not block.
func (u *Users) OnAnyDelete(deleted func(full string)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.deleted = deleted
}
