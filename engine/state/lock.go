package state

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"time"
)

// lockKeys start the keys of locks. A value is its holder's token, and a count of renewals.
const lockKeys = "lock/"

// Lock waits until no other gateway holds the lock of that name, and holds it until
// unlock is called. A holder that has not been heard from for patience is taken to be
// dead. That needs no agreement between clocks, but fences nobody who was only slow.
func (s *Store) Lock(ctx context.Context, name string, patience time.Duration) (unlock func(), _ error) {
	key, token := lockKeys+name, []byte(rand.Text())
	if err := s.acquire(ctx, key, token, patience); err != nil {
		return nil, err
	}
	// A change that fails only lets the lock run out, so its error is not looked at.
	whileHeld := func(change func(*Txn)) {
		_ = s.Update(context.WithoutCancel(ctx), func(tx *Txn) error {
			if bytes.HasPrefix(tx.Get(key), token) {
				change(tx)
			}
			return nil
		})
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for renewals := 1; ; renewals++ {
			select {
			case <-time.After(patience / 5):
				whileHeld(func(tx *Txn) { tx.Put(key, fmt.Appendf(nil, "%s %d", token, renewals)) })
			case <-stop:
				whileHeld(func(tx *Txn) { tx.Delete(key) })
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}, nil
}

func (s *Store) acquire(ctx context.Context, key string, token []byte, patience time.Duration) error {
	const poll = 50 * time.Millisecond
	var seen []byte
	var seenSince time.Time
	for {
		if holder := s.Get(key); !bytes.Equal(holder, seen) {
			seen, seenSince = holder, time.Now()
		}
		if seen == nil || time.Since(seenSince) > patience {
			err := s.Update(ctx, func(tx *Txn) error {
				if bytes.Equal(tx.Get(key), seen) {
					tx.Put(key, token)
				}
				return nil
			})
			if err != nil || bytes.Equal(s.Get(key), token) {
				return err
			}
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
