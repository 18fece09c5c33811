package embedded

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/store"
)

// maxCachedPartitions bounds the fetch sessions of all connections together.
// Past it, clients are declined and send full requests.
const maxCachedPartitions = 200_000

// cachedPartitions counts the partitions of all fetch sessions.
type cachedPartitions struct {
	mu     sync.Mutex
	total  int64
	shares limit.Shares
}

func (c *cachedPartitions) count() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

func (c *cachedPartitions) addLocked(holder limit.Holder, partitions int64) {
	c.total += partitions
	c.shares.Add(holder, partitions)
}

// fetchSession remembers a consumer's partitions, so that its requests and our
// replies need list only what changed (KIP-227).
type fetchSession struct {
	id, nextEpoch int32 // An id of 0 serves one request and is not kept.
	byID          bool
	incremental   bool
	partitions    []*fetchPartition // In the order in which they are served.
	byKey         map[partitionKey]*fetchPartition
	// wake is signalled by the partitions' logs.
	wake chan struct{}
}

// fetchSessions holds one connection's session. Kafka's outlive their
// connections, but clients start a new one when they reconnect, and this way
// nobody can use a session that is not theirs.
type fetchSessions struct {
	all   *cachedPartitions
	limit *limit.Limit
	peer  *engine.Peer

	mu      sync.Mutex
	current *fetchSession
	// charged is what current counts against holder.
	charged int64
	holder  limit.Holder
	closed  bool
}

func (f *fetchSessions) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.keep(nil)
}

// keep makes s the current session if there is room, and otherwise leaves none.
func (f *fetchSessions) keep(s *fetchSession) bool {
	if s != nil && s == f.current && int64(len(s.partitions)) == f.charged {
		return true
	}
	f.current.unwatch() // If it stays, its next wait watches again.
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	f.all.addLocked(f.holder, -f.charged)
	f.current, f.charged = nil, 0
	if s == nil || f.closed {
		return false
	}
	wanted, free := int64(len(s.partitions)), maxCachedPartitions-f.all.total
	if wanted > free {
		f.limit.Refused("wanted", wanted)
		return false
	}
	f.holder = f.peer.Holder()
	if f.all.shares.Check(f.limit, f.holder, wanted, free) != nil {
		return false
	}
	f.all.addLocked(f.holder, wanted)
	f.current, f.charged = s, wanted
	return true
}

// resolve returns the session that serves req, brought up to date with it.
func (f *fetchSessions) resolve(req *kmsg.FetchRequest) (*fetchSession, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, epoch := f.current, req.SessionEpoch
	named := s != nil && s.id == req.SessionID
	if req.Version < 7 || epoch == 0 || epoch == -1 {
		if named {
			f.keep(nil)
		}
		s = &fetchSession{nextEpoch: 1, byID: api.ByID(req), byKey: map[partitionKey]*fetchPartition{}, wake: make(chan struct{}, 1)}
		s.update(req)
		if req.Version >= 7 && epoch == 0 && f.keep(s) {
			s.id = 1 + rand.Int32N(math.MaxInt32)
		}
		return s, nil
	}

	switch {
	case !named:
		return nil, kerr.FetchSessionIDNotFound
	case epoch != s.nextEpoch:
		return nil, kerr.InvalidFetchSessionEpoch
	case s.byID != api.ByID(req):
		return nil, kerr.FetchSessionTopicIDError
	}
	s.incremental, s.nextEpoch = true, s.nextEpoch%math.MaxInt32+1
	s.update(req)
	s.forget(req.ForgottenTopics)
	if len(s.partitions) == 0 {
		f.keep(nil)
		s.id = 0
	} else if !f.keep(s) {
		return nil, kerr.FetchSessionIDNotFound
	}
	return s, nil
}

// unsent differs from the bounds of every log.
var unsent = store.Bounds{End: -1}

func (s *fetchSession) update(req *kmsg.FetchRequest) {
	for _, t := range req.Topics {
		for _, rp := range t.Partitions {
			key := s.key(t.Topic, t.TopicID, rp.Partition)
			p := s.byKey[key]
			if p == nil {
				p = &fetchPartition{partitionKey: key, sent: unsent}
				s.byKey[key], s.partitions = p, append(s.partitions, p)
			}
			p.caughtUp = caughtUp{}
			p.offset, p.maxBytes, p.leaderEpoch, p.lastFetchedEpoch = rp.FetchOffset, rp.PartitionMaxBytes, -1, -1
			if req.Version >= 9 {
				p.leaderEpoch = rp.CurrentLeaderEpoch
			}
			if req.Version >= 12 {
				p.lastFetchedEpoch = rp.LastFetchedEpoch
			}
		}
	}
}

func (s *fetchSession) key(name string, id store.TopicID, partition int32) partitionKey {
	if s.byID {
		return partitionKey{topicID: id, partition: partition}
	}
	return partitionKey{topic: name, partition: partition}
}

func (s *fetchSession) forget(topics []kmsg.FetchRequestForgottenTopic) {
	for _, t := range topics {
		for _, partition := range t.Partitions {
			if p := s.byKey[s.key(t.Topic, t.TopicID, partition)]; p != nil {
				p.watch(nil, s.wake)
				delete(s.byKey, p.partitionKey)
			}
		}
	}
	if len(s.byKey) < len(s.partitions) {
		s.partitions = slices.DeleteFunc(s.partitions, func(p *fetchPartition) bool { return s.byKey[p.partitionKey] == nil })
	}
}

// changed returns the partitions that the reply has to list. Those with records
// go to the back of the line, so that a byte limit starves none.
func (s *fetchSession) changed() (listed []*fetchPartition) {
	var served []*fetchPartition
	waiting := s.partitions[:0]
	for _, p := range s.partitions {
		if !s.incremental || p.Span != nil || p.err != nil || p.diverged != nil || p.Bounds != p.sent {
			listed = append(listed, p)
		}
		p.sent = p.Bounds
		if p.err != nil {
			p.sent = unsent
		}
		if p.Span != nil && s.incremental {
			served = append(served, p)
		} else {
			waiting = append(waiting, p)
		}
	}
	s.partitions = append(waiting, served...)
	return listed
}
