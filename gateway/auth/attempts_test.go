package auth

import (
	"errors"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestGuessesTakeTurnsHoweverManyComeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, from, began := &Users{hashing: make(chan struct{}, 1)}, netip.MustParseAddr("192.0.2.1"), time.Now()
		var guessing sync.WaitGroup
		checked := 0
		for range 1000 {
			guessing.Go(func() {
				err := u.attempt(t.Context(), from, "alice", func() bool { checked++; return false })
				if !errors.Is(err, ErrFailed) && !errors.Is(err, ErrTooManyAttempts) || time.Since(began) < FailureDelay {
					t.Errorf("after %v: %v", time.Since(began), err)
				}
			})
		}
		synctest.Wait()
		right := func() bool { return true }
		if err := errors.Join(u.attempt(t.Context(), from, "bob", right), u.attempt(t.Context(), from.Next(), "alice", right)); err != nil || time.Since(began) > 0 {
			t.Fatalf("others were held up: %v", err)
		}
		guessing.Wait()
		if most := freeFailures + int(time.Since(began)/FailureDelay); checked > most {
			t.Fatalf("%d guesses were checked, want at most %d", checked, most)
		}
		if err := u.attempt(t.Context(), from, "alice", right); err != nil {
			t.Fatalf("once the guessing has stopped: %v", err)
		}
	})
}

func TestComparedKeysTakeTurnsAfterTheFirstFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, from, began := &Users{hashing: make(chan struct{}, 1)}, netip.MustParseAddr("192.0.2.1"), time.Now()
		for guesses := 1; guesses <= 20; guesses++ {
			err := u.CompareKeys(t.Context(), from, "alice", nil)
			if want := time.Duration(max(guesses-freeFailures-1, 0)) * FailureDelay; !errors.Is(err, ErrFailed) || time.Since(began) != want {
				t.Fatalf("guess %d: %v after %v, want %v", guesses, err, time.Since(began), want)
			}
		}
	})
}
