package auth

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"net/netip"
	"sync"
	"time"
)

const (
	// FailureDelay is how long a failed login takes. It is longer than any
	// hashing, whose time would tell one user from another.
	FailureDelay = 250 * time.Millisecond

	// After freeFailures, attempts on one name from one address take turns, one
	// every FailureDelay, however many connections they come on. An attempt whose
	// turn is further off than longestTurn is not looked at.
	freeFailures = 5
	longestTurn  = 10 * time.Second
	forgiveAfter = time.Minute
	maxSuspects  = 50_000
)

// ErrTooManyAttempts refuses a login without having checked it.
var ErrTooManyAttempts = errors.New("too many failed logins for this user from this address; try again later")

type suspect struct {
	from netip.Addr
	name uint64
}

type record struct {
	count      int
	last, turn time.Time
}

type failures struct {
	mu        sync.Mutex
	bySuspect map[suspect]*record
	swept     time.Time
}

var nameSeed = maphash.MakeSeed()

func suspectOf(from netip.Addr, name string) suspect {
	return suspect{from, maphash.String(nameSeed, name)}
}

// turn books an attempt, and returns how long it has to wait.
func (f *failures) turn(s suspect, now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.bySuspect[s]
	if r == nil || r.count < freeFailures || now.Sub(r.last) > forgiveAfter {
		return 0
	}
	wait := max(r.turn.Sub(now), 0)
	if wait <= longestTurn {
		r.turn = now.Add(wait + FailureDelay)
	}
	return wait
}

func (f *failures) add(s suspect, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now.Sub(f.swept) > forgiveAfter {
		f.swept = now
		maps.DeleteFunc(f.bySuspect, func(_ suspect, r *record) bool { return now.Sub(r.last) > forgiveAfter })
	}
	r := f.bySuspect[s]
	if r == nil || now.Sub(r.last) > forgiveAfter {
		if f.bySuspect == nil || len(f.bySuspect) >= maxSuspects {
			f.bySuspect = map[suspect]*record{}
		}
		r = new(record)
		f.bySuspect[s] = r
	}
	r.count, r.last = r.count+1, now
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// DelayFailure returns FailureDelay after a login's start, or when ctx ends.
func DelayFailure(ctx context.Context, start time.Time) { sleep(ctx, FailureDelay-time.Since(start)) }

// identify is attempt for a search among the users of a login name, which returns the one
// whose credential matched. With an error, identify returns the login name.
func (u *Users) identify(ctx context.Context, from netip.Addr, login string, search func() (full string, c *credential)) (string, error) {
	name := login
	err := u.attempt(ctx, from, login, func() bool {
		full, c := search()
		if c == nil {
			return false
		}
		// An owner could guess a namesake's password without ever failing, by giving each
		// guess to a user of its own. So a new password's first login counts as a guess.
		if full != login && c.untried.Swap(false) {
			u.failures.add(suspectOf(from, login), time.Now())
		}
		name = full
		return true
	})
	return name, err
}

// attempt runs verify in its turn, on one of a few slots, and slows a failure.
func (u *Users) attempt(ctx context.Context, from netip.Addr, name string, verify func() bool) error {
	return u.attemptFailingAfter(ctx, FailureDelay, from, name, verify)
}

func (u *Users) attemptFailingAfter(ctx context.Context, delay time.Duration, from netip.Addr, name string, verify func() bool) error {
	s := suspectOf(from, name)
	for booked := false; ; booked = true {
		select {
		case u.hashing <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		// Booking inside the slot lets a burst of guesses see its own first failures.
		start, wait := time.Now(), time.Duration(0)
		if !booked {
			wait = u.failures.turn(s, start)
		}
		verified := wait == 0 && verify()
		if wait == 0 && !verified {
			u.failures.add(s, start)
		}
		<-u.hashing
		switch {
		case verified:
			return nil
		case wait == 0:
			sleep(ctx, delay-time.Since(start))
			return ErrFailed
		case wait > longestTurn:
			sleep(ctx, FailureDelay)
			return ErrTooManyAttempts
		}
		sleep(ctx, wait)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}
