package state_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestALockIsHeldUntilItsHolderUnlocksOrDies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const patience = time.Second
		e := newEngine(t)
		first, second := open(t, e, true), open(t, e, true)
		unlock, err := first.Lock(t.Context(), "job", patience)
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
		defer cancel()
		if _, err := second.Lock(ctx, "job", patience); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("while its holder lives: %v", err)
		}
		unlock()

		began := time.Now()
		unlock, err = second.Lock(t.Context(), "job", patience)
		must(t, err)
		defer unlock()
		if waited := time.Since(began); waited >= patience {
			t.Fatalf("a free lock took %v", waited)
		}
		second.Close()
		unlock, err = first.Lock(t.Context(), "job", patience)
		must(t, err)
		unlock()
	})
}
