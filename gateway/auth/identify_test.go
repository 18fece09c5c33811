package auth

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestGuessesThroughOnesOwnUserTakeTurnsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, from, began := &Users{hashing: make(chan struct{}, 1)}, netip.MustParseAddr("192.0.2.1"), time.Now()
		logIn := func(c *credential) {
			if full, err := u.identify(t.Context(), from, "bob", func() (string, *credential) { return "acme.bob", c }); full != "acme.bob" || err != nil {
				t.Fatal(full, err)
			}
		}
		const logins = 100
		lasting := new(credential)
		lasting.untried.Store(true)
		for range logins {
			logIn(lasting)
		}
		if took := time.Since(began); took > 0 {
			t.Fatalf("logins with one password took %v", took)
		}
		for range logins {
			guess := new(credential)
			guess.untried.Store(true)
			logIn(guess)
		}
		if took := time.Since(began); took < (logins-freeFailures-1)*FailureDelay {
			t.Fatalf("%d guesses took only %v", logins, took)
		}
	})
}
