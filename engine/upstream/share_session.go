package upstream

import (
	"context"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/lane"
)

// A member has one share session with the gateway, and the gateway has one in the member's
// name with each leader (share_leader.go). The two kinds count their epochs apart. As in
// Kafka, a session is found by its group and member, and ends with the connection that opened it.

const (
	openingEpoch int32 = 0
	closingEpoch int32 = -1

	maxMemberIDLength = 36
	// defaultLockMillis is Kafka's. Clients are told it until a leader has named the group's own.
	defaultLockMillis = 30_000

	// One client connection may have this many share sessions, with this many partitions in all.
	maxShareSessions   = 64
	maxSharePartitions = 50_000
)

type shareKey struct{ group, member string }

// shareKeyOf reports false for ids that Kafka refuses.
func shareKeyOf(group, member *string) (shareKey, bool) {
	key := shareKey{deref(group), deref(member)}
	return key, group != nil && key.member != "" && len(key.member) <= maxMemberIDLength
}

// nextEpoch wraps around to 1.
func nextEpoch(epoch int32) int32 { return epoch%math.MaxInt32 + 1 }

// shareSession is a client's share session.
type shareSession struct {
	shareKey
	engine *Engine
	// open ends with the session, and working closeGrace later.
	open, working         context.Context
	stopOpen, stopWorking context.CancelFunc
	// arrivals has no buffer, so a poll knows whether a fetch has received it.
	arrivals chan *sharePoll
	// wake tells a waiting fetch to look at its leaders again.
	wake chan struct{}

	// The lock of shareSessions guards these. owner is nil once the session is off the table.
	owner  *session
	disown func() bool
	// epoch is that of the next request, or openingEpoch if the client must begin again.
	epoch int32
	size  int
	// interrupt ends the wait of the latest request.
	interrupt context.CancelFunc

	// mu is held for the whole of a request.
	mu         sync.Mutex
	partitions map[partitionKey]bool
	leaders    map[*broker]*leaderSession
	lockMillis int32
	// lastLeader is the broker that last gave records, and lastBytes the size of the last reply's.
	lastLeader int32
	lastBytes  int
}

func (e *Engine) newShareSession(key shareKey) *shareSession {
	s := &shareSession{
		shareKey: shareKey{strings.Clone(key.group), strings.Clone(key.member)}, engine: e,
		arrivals: make(chan *sharePoll), wake: make(chan struct{}, 1), interrupt: func() {},
		partitions: map[partitionKey]bool{}, leaders: map[*broker]*leaderSession{}, lockMillis: defaultLockMillis,
	}
	s.working, s.stopWorking = context.WithCancel(e.ctx)
	s.open, s.stopOpen = context.WithCancel(s.working)
	return s
}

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

// end hangs up on the leaders, which then release what the member holds. It does not send
// them closingEpoch: the member may be back already, through another gateway, and that
// would end its new sessions. The caller holds mu.
func (s *shareSession) end() {
	s.stopOpen()
	time.AfterFunc(closeGrace, s.stopWorking)
	for _, l := range s.leaders {
		lane.Go(s.engine.opts.Logger, l.close, nil)
	}
}

// leaderAt finds or adds the session with b. The caller holds mu.
func (s *shareSession) leaderAt(b *broker) *leaderSession {
	if l := s.leaders[b]; l != nil {
		return l
	}
	for other := range s.leaders {
		if other.ctx.Err() != nil { // Its connection was closed when the broker was dropped.
			delete(s.leaders, other)
		}
	}
	l := &leaderSession{share: s, broker: b, turn: make(chan struct{}, 1)}
	s.leaders[b] = l
	return l
}
