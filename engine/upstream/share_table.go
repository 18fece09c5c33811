package upstream

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
)

// One client connection may have this many share sessions, with this many partitions in all.
const (
	maxShareSessions   = 64
	maxSharePartitions = 50_000
)

// shareSessions is the table of a gateway's share sessions.
type shareSessions struct {
	mu    sync.Mutex
	byKey map[shareKey]*shareSession
}

// enterShareSession checks a request's epoch, and returns its session locked, or else an error
// code. waiting ends when the client has gone, or a later request wants the session.
func (c *call) enterShareSession(key shareKey, epoch int32) (s *shareSession, waiting context.Context, code int16) {
	s, waiting, code = c.shareSessions.admit(c.session, key, epoch)
	if code != 0 {
		return nil, nil, code
	}
	s.mu.Lock()
	if s.open.Err() != nil {
		s.mu.Unlock()
		return nil, nil, kerr.ShareSessionNotFound.Code
	}
	return s, waiting, 0
}

func (t *shareSessions) admit(client *session, key shareKey, epoch int32) (s *shareSession, waiting context.Context, code int16) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s = t.byKey[key]
	switch {
	case epoch == openingEpoch:
		if !client.shares[s] && len(client.shares) >= maxShareSessions {
			return nil, nil, kerr.ShareSessionLimitReached.Code
		}
		// One that exists keeps its sessions with the leaders, and so the member keeps its records.
		if s == nil {
			s = client.engine.newShareSession(key)
		}
		t.removeLocked(s)
		t.addLocked(s, client)
	case s == nil || s.epoch == openingEpoch:
		return nil, nil, kerr.ShareSessionNotFound.Code
	case epoch == closingEpoch:
		t.removeLocked(s)
	case epoch != s.epoch:
		return nil, nil, kerr.InvalidShareSessionEpoch.Code
	}
	s.epoch = nextEpoch(epoch)
	s.interrupt()
	waiting, s.interrupt = context.WithCancel(client.waiting)
	return s, waiting, 0
}

func (t *shareSessions) addLocked(s *shareSession, owner *session) {
	if owner.shares == nil {
		owner.shares = map[*shareSession]bool{}
	}
	t.byKey[s.shareKey], owner.shares[s], s.owner = s, true, owner
	s.disown = context.AfterFunc(owner.waiting, func() {
		if t.removeIfOwned(s, owner) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.end()
		}
	})
}

func (t *shareSessions) removeLocked(s *shareSession) {
	if s.owner == nil {
		return
	}
	s.disown()
	s.interrupt()
	delete(t.byKey, s.shareKey)
	delete(s.owner.shares, s)
	s.owner = nil
}

func (t *shareSessions) removeIfOwned(s *shareSession, owner *session) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	owned := s.owner == owner
	if owned {
		t.removeLocked(s)
	}
	return owned
}

// resize notes how many partitions s has, and reports whether its connection may have them.
func (t *shareSessions) resize(s *shareSession, size int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.size = 0
	total := size
	if s.owner != nil {
		for other := range s.owner.shares {
			total += other.size
		}
	}
	if total <= maxSharePartitions {
		s.size = size
	}
	return total <= maxSharePartitions
}

// restart makes the client open the session again. Its records stay acquired meanwhile.
func (t *shareSessions) restart(s *shareSession) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.epoch = openingEpoch
}
