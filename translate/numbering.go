package translate

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// In front of a cluster, the gateway is the idempotent producer for publishes that have
// none, so that it can send them again through a change of leader.
//
// A session borrows a producer id, and numbers what it sends to each partition from 0: a
// run. A publish that fails for good may leave a gap, so it ends its run, and the next run
// has a higher epoch, which Kafka accepts at sequence 0. No id, epoch and sequence are ever
// used for two batches on a partition, or the second would be dropped as a repeat. Ids are
// lent on to later sessions, since brokers remember each one for a day; numberers.go keeps them.

// run is a session's unbroken sequence on one partition. Its session's numbering guards next.
type run struct {
	target nativewire.TopicPartition
	next   kafkawire.Producer
	ended  atomic.Bool
	// unwanted says that the topic's format, from before Kafka 0.11, has no room for a sequence.
	unwanted atomic.Bool
}

// numbering is a session's share of all this.
type numbering struct {
	mu sync.Mutex
	// numberer is borrowed while runs is not nil.
	numberer
	runs map[nativewire.TopicPartition]*run
}

// giveBackNumberer keeps the id from others if a publish of this session may yet be
// sent, which their higher epoch would fence.
func (s *Session) giveBackNumberer() {
	s.mu.Lock()
	idle := s.inFlight == 0 && s.queued == 0
	s.mu.Unlock()
	n := &s.numbering
	n.mu.Lock()
	defer n.mu.Unlock()
	if idle && n.runs != nil {
		s.t.numberers.giveBack(n.numberer)
		n.runs = nil
	}
}

// tryNumber gives p the next sequence of its partition's run. It reports false if that
// is for the slow path to do: the run has ended, or the cluster has to be asked for an id.
func (p *publish) tryNumber() bool {
	n := &p.s.numbering
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.runs == nil {
		borrowed, ok, refused := p.s.t.numberers.borrow()
		if !ok {
			return refused
		}
		n.numberer, n.runs = borrowed, map[nativewire.TopicPartition]*run{}
	}
	r := n.runs[p.target]
	if r == nil {
		r = &run{target: p.target, next: kafkawire.Producer{ID: n.id, Epoch: n.epoch}}
		n.runs[p.target] = r
	}
	if r.unwanted.Load() {
		return true
	}
	if r.ended.Load() {
		return false
	}
	p.run, p.identity, p.call.ResendsInDoubt = r, r.next, true
	r.next.BaseSequence = kafkawire.AddSequence(r.next.BaseSequence, p.count)
	return true
}

// renumber readies p for an attempt on the slow path. A batch in doubt keeps its sequence.
func (p *publish) renumber() {
	if p.inDoubt || p.run != nil && p.run.target == p.target && !p.run.ended.Load() {
		return
	}
	p.endRun()
	p.run, p.identity, p.call.ResendsInDoubt = nil, kafkawire.NoProducer, false
	p.s.numbering.dropEnded(p.target)
	if !p.tryNumber() {
		p.s.askForNumberer()
		p.tryNumber() // Without an id it is sent as it came, and not again if in doubt.
	}
}

// endRun follows a failure that may have left a gap.
func (p *publish) endRun() {
	if p.run != nil {
		p.run.ended.Store(true)
	}
}

// dropEnded makes way for a new run on a partition. Nothing may be in flight.
func (n *numbering) dropEnded(target nativewire.TopicPartition) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if r := n.runs[target]; r == nil || !r.ended.Load() || r.unwanted.Load() {
		return
	}
	delete(n.runs, target)
	n.epoch++
	if n.epoch == math.MaxInt16 {
		n.runs = nil // The id is used up.
	}
}
