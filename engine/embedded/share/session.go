package share

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/limit"
)

// Epochs with a meaning of their own.
const (
	OpenEpoch  = 0
	CloseEpoch = -1
)

// maxSessionPartitions bounds the partitions of one session.
const maxSessionPartitions = 100_000

type sessionKey struct{ group, member string }

// sessions has each member's open session.
type sessions struct {
	mu       sync.Mutex
	byMember map[sessionKey]*Session
	opened   uint64
}

// Session is the partitions that a member fetches from, which its requests name only as they change.
// It ends with the connection that opened it, although requests on others may use it.
type Session struct {
	c      *Coordinator
	group  string
	worker Worker
	holder limit.Holder
	// connection is guarded by sessions.mu.
	connection *Connection
	ended      atomic.Bool

	mu sync.Mutex
	// epoch is that of the next request.
	epoch int32
	// places are in the order of their turns.
	places []Place
	// history has every place.
	history map[Place]placeHistory
	cost    int
}

// placeHistory is what earlier replies of a session said of a partition.
type placeHistory struct {
	// mustList says that the next reply lists it even if it has nothing to tell.
	mustList bool
	// found says that it was once read without an error.
	found bool
}

// Connection holds the sessions that one connection has opened. The zero value has none.
type Connection struct {
	sessions map[*Session]struct{}
	closed   bool
}

// OpenSession replaces the member's session, if it has one. The member keeps its locks.
func (c *Coordinator) OpenSession(on *Connection, holder limit.Holder, group, member string, places []Place) (*Session, error) {
	s := &Session{c: c, group: group, holder: holder, connection: on, epoch: OpenEpoch + 1, history: map[Place]placeHistory{}}
	if err := s.Update(places, nil); err != nil {
		return nil, err
	}
	c.sessions.mu.Lock()
	defer c.sessions.mu.Unlock()
	if on.closed {
		s.endLocked()
		return nil, kerr.ShareSessionNotFound
	}
	key := sessionKey{group, member}
	if old := c.sessions.byMember[key]; old != nil {
		old.endLocked()
	}
	c.sessions.opened++
	s.worker = Worker{member, c.sessions.opened}
	c.sessions.byMember[key] = s
	if on.sessions == nil {
		on.sessions = map[*Session]struct{}{}
	}
	on.sessions[s] = struct{}{}
	return s, nil
}

// ContinueSession finds the session of a request with any epoch but OpenEpoch, and counts the request.
func (c *Coordinator) ContinueSession(group, member string, epoch int32) (*Session, error) {
	c.sessions.mu.Lock()
	s := c.sessions.byMember[sessionKey{group, member}]
	c.sessions.mu.Unlock()
	if s == nil {
		return nil, kerr.ShareSessionNotFound
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case epoch == CloseEpoch:
	case epoch != s.epoch:
		return nil, kerr.InvalidShareSessionEpoch
	default:
		s.epoch = s.epoch%math.MaxInt32 + 1
	}
	return s, nil
}

// Worker returns who holds the locks that are taken in the session.
func (s *Session) Worker() Worker { return s.worker }

// Ended reports whether the session was closed or replaced. Whoever acquires records in it asks afterwards.
func (s *Session) Ended() bool { return s.ended.Load() }

// Update adds partitions, and then forgets some. Past a limit it changes nothing.
func (s *Session) Update(added, forgotten []Place) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Ended() {
		return kerr.ShareSessionNotFound
	}
	before := len(s.places)
	for _, place := range added {
		if _, known := s.history[place]; !known {
			s.history[place] = placeHistory{mustList: true}
			s.places = append(s.places, place)
		}
	}
	if err := s.checkRoom(); err != nil {
		s.forget(s.places[before:])
		return err
	}
	s.forget(forgotten)
	s.setCost(s.size())
	return nil
}

// forget copies what is left, since a map or a slice keeps the memory of all that it has held.
func (s *Session) forget(forgotten []Place) {
	for _, place := range forgotten {
		delete(s.history, place)
	}
	if len(s.history) == len(s.places) {
		return
	}
	places, history := make([]Place, 0, len(s.history)), make(map[Place]placeHistory, len(s.history))
	for _, place := range s.places {
		if h, kept := s.history[place]; kept {
			places, history[place] = append(places, place), h
		}
	}
	s.places, s.history = places, history
}

func (s *Session) size() int { return sessionCost + len(s.group) + sessionPartitionCost*len(s.places) }

func (s *Session) checkRoom() error {
	if len(s.places) > maxSessionPartitions {
		return engine.Errorf(kerr.InvalidRequest, "a share session has at most %d partitions", maxSessionPartitions)
	}
	if growth := s.size() - s.cost; growth > 0 {
		if err := s.c.memory.check(s.holder, s.group, growth); err != nil {
			return engine.Errorf(kerr.ShareSessionLimitReached, "%v", err)
		}
	}
	return nil
}

func (s *Session) setCost(bytes int) {
	if bytes != s.cost {
		s.c.memory.add(s.holder, bytes-s.cost)
		s.cost = bytes
	}
}

// Places returns the partitions in the order of their turns.
func (s *Session) Places() []Place {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.places)
}

// Answered notes what a fetch found in a partition, and reports whether its reply lists that: it
// does if the partition is new or has records, if it has an error, and once more after an error.
func (s *Session) Answered(place Place, hasRecords, failed bool) (listed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, known := s.history[place]
	if known {
		s.history[place] = placeHistory{mustList: failed, found: before.found || !failed}
	}
	return before.mustList || hasRecords || failed
}

// Found reports whether the session has ever read a partition without an error.
func (s *Session) Found(place Place) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history[place].found
}

// Served sends the partitions that gave records to the back, so that a busy one cannot starve the others.
func (s *Session) Served(served map[Place]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var back []Place
	front := slices.DeleteFunc(s.places, func(place Place) bool {
		if served[place] {
			back = append(back, place)
		}
		return served[place]
	})
	s.places = append(front, back...)
}

// endLocked reports whether the session was still open. The caller holds sessions.mu.
func (s *Session) endLocked() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended.Swap(true) {
		return false
	}
	s.setCost(0)
	delete(s.connection.sessions, s)
	if key := (sessionKey{s.group, s.worker.Member}); s.c.sessions.byMember[key] == s {
		delete(s.c.sessions.byMember, key)
	}
	return true
}

// Close ends the session, and releases what its member holds in its partitions.
func (s *Session) Close() {
	s.c.sessions.mu.Lock()
	wasOpen := s.endLocked()
	s.c.sessions.mu.Unlock()
	if wasOpen {
		s.release()
	}
}

func (s *Session) release() {
	config := s.c.opts.Settings(s.group)
	for _, place := range s.Places() {
		if p := s.c.Find(Key{s.group, place}); p != nil {
			p.release(s.worker, &config)
		}
	}
}

// Disconnect closes a connection's sessions. It does not block. Unless release is set, their
// locks are left, as suits a server that is stopping: those deliveries then do not count.
func (c *Coordinator) Disconnect(on *Connection, release bool) {
	c.sessions.mu.Lock()
	defer c.sessions.mu.Unlock()
	on.closed = true
	for s := range on.sessions {
		if s.endLocked() && release {
			go s.release()
		}
	}
}
