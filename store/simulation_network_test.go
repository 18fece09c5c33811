package store_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/chain"
)

// network is what can go wrong between the servers and the bucket.
type network struct {
	objects *bucket.Mem
	// calm turns every fault off. Otherwise failing counts down a run of failures.
	calm, away bool
	failing    int
	// late has the writes that were given up on, and may still take effect.
	late []func()
	// troubled is set if a request of the serving engine has failed.
	troubled bool
}

// link is one run's way to the bucket.
type link struct {
	bucket.Bucket
	s *simulation
	// aside is set for a run that is not the one which clients use.
	aside bool
}

var errNetwork = errors.New("the connection was reset")

// request decides what becomes of one.
func (l *link) request(ctx context.Context, name string, changes bool, do func() error) error {
	s := l.s
	if !l.aside {
		s.crashIn--
		if s.crashIn == 0 {
			s.crash()
		}
		if s.wreck != nil {
			s.troubled = true
			return errNetwork
		}
	}
	s.note("  bucket: %s", name)
	if s.calm {
		return do()
	}
	if s.failing == 0 && s.chance(3) {
		s.failing = 1 + s.rng.IntN(7)
	}
	if s.chance(4) {
		s.counts["delayed requests"]++
		if s.meanwhile && !l.aside {
			s.driver.WriteMeanwhile()
		}
		// Without the microsecond, ctx could end at the same moment, and select would choose by chance.
		delay := time.Duration(s.rng.IntN(12)*s.rng.IntN(250))*time.Millisecond + time.Microsecond
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			s.failing++
		}
		s.injected = true // A lease may have run out.
	}
	if !s.away && s.failing == 0 {
		return do()
	}
	s.failing = max(s.failing-1, 0)
	s.injected, s.troubled = true, true
	switch n := s.rng.IntN(3); {
	case changes && n == 0:
		s.counts["lost replies"]++
		_ = do()
	case changes && n == 1:
		s.late = append(s.late, func() { _ = do() })
	default:
		s.counts["failed requests"]++
	}
	return errNetwork
}

// applyLate lets one of the late writes take effect.
func (s *simulation) applyLate() {
	if len(s.late) == 0 {
		return
	}
	s.note("a late write lands")
	s.counts["late writes"]++
	i := s.rng.IntN(len(s.late))
	s.late[i]()
	s.late, s.injected = slices.Delete(s.late, i, i+1), true
}

func (l *link) Create(ctx context.Context, key string, data []byte) error {
	data = slices.Clone(data)
	name, _, _ := strings.Cut(key, "-") // A probe's key is random.
	return l.request(ctx, "create "+name, true, func() error { return l.Bucket.Create(ctx, key, data) })
}

func (l *link) ReadAt(ctx context.Context, key string, p []byte, offset int64) (n int, err error) {
	err = l.request(ctx, "read "+key, false, func() (err error) {
		n, err = l.Bucket.ReadAt(ctx, key, p, offset)
		return err
	})
	if strings.HasPrefix(key, chain.Data) {
		l.s.counts["downloads"]++
	}
	return n, err
}

func (l *link) List(ctx context.Context, prefix string, visit func(string) bool) error {
	return l.request(ctx, "list "+prefix, false, func() error { return l.Bucket.List(ctx, prefix, visit) })
}

func (l *link) Delete(ctx context.Context, keys []string) error {
	return l.request(ctx, "delete", true, func() error {
		if _, ours := chain.ParseKey(keys[0]); ours {
			l.s.counts["collected objects"] += len(keys)
		}
		return l.Bucket.Delete(ctx, keys)
	})
}
