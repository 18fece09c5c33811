package upstream

import (
	"context"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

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
	// lastFetch is when the client last had a reply to a request for records. It is nil during one.
	lastFetch atomic.Pointer[time.Time]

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
