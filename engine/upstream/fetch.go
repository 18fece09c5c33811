package upstream

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/kafkawire"
)

// A fetch is answered as soon as any leader has something to say. The polls at
// the other leaders stay open for the next fetch, and their partitions are
// reported as empty, with the marks last seen: Java drops a response that leaves
// a partition out. Fetch sessions are declined.

const (
	// stragglerWait is how long the answer of one leader waits for another's that is due.
	stragglerWait = 500 * time.Millisecond
	// failurePause keeps a client from spinning on a leader that has died, which
	// the cluster goes on naming until it notices.
	failurePause = 100 * time.Millisecond
	// memoryWait is the least that a fetch waits for room before it comes back empty.
	memoryWait = 5 * time.Second
	// spanBytes is the size from which a partition's batches are not copied.
	spanBytes = 8 << 10
)

// slot is one partition of a client's fetch.
type slot struct {
	position
	leader *broker
	answer *kmsg.FetchResponseTopicPartition
	// poll is the one that will answer, if any.
	poll *poll
	done bool
}

// gather is one client's fetch, being put together.
type gather struct {
	*call
	*fetcher
	resp     *kmsg.FetchResponse
	terms    terms
	maxBytes int32
	slots    []slot
	byKey    map[partitionKey]*slot
	// own holds the polls that this fetch began.
	own map[*poll]bool
	// several says that one leader's answer might not cover every slot.
	several, noWait bool
	// deadline is when to answer with whatever there is.
	deadline time.Time
	// heard says that some broker has answered, and taken how many bytes of records.
	heard bool
	taken int
}

func openFetched(t *kmsg.FetchRequestTopic) (topicKey, *[]kmsg.FetchRequestTopicPartition) {
	return topicKey{t.Topic, t.TopicID}, &t.Partitions
}

func (c *call) fetch(req *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	resp := kmsg.NewPtrFetchResponse()
	if req.Version >= 7 && req.SessionEpoch != 0 && req.SessionEpoch != -1 {
		resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return resp, nil
	}
	g := &gather{
		call: c, fetcher: &c.session.fetcher, resp: resp, own: map[*poll]bool{},
		terms: terms{req.Version, req.IsolationLevel, req.MinBytes}, maxBytes: req.MaxBytes,
		deadline: time.Now().Add(millis(req.MaxWaitMillis)), noWait: req.MaxWaitMillis <= 0 || req.MinBytes <= 0,
	}
	g.begin()
	defer g.end()
	g.layOut(req)
	if g.noWait || len(g.slots) == 0 {
		g.hurry(0)
	} else {
		g.inherit()
	}
	if err := g.await(); err != nil {
		for _, s := range c.spans {
			s.Release()
		}
		return nil, err
	}
	g.fillRest()
	return resp, nil
}

// layOut makes the response's skeleton, and finds each partition's leader.
func (g *gather) layOut(req *kmsg.FetchRequest) {
	router := route(g.session.waiting, g.Engine, req.Topics, openFetched)
	follower := req.Version < 15 && req.ReplicaID >= 0 || req.Version >= 15 && req.ReplicaState.ID >= 0
	count := 0
	for _, t := range req.Topics {
		count += len(t.Partitions)
	}
	g.slots, g.byKey = make([]slot, 0, count), make(map[partitionKey]*slot, count)
	for i := range req.Topics {
		topic, partitions := openFetched(&req.Topics[i])
		known, _ := g.routes.find(topic)
		denied := follower || known != nil && g.Allows != nil && !g.Allows(kmsg.ACLOperationRead, known.name)
		answers := make([]kmsg.FetchResponseTopicPartition, 0, len(*partitions))
		for _, p := range *partitions {
			key := partitionKey{topic, p.Partition}
			if g.byKey[key] != nil {
				continue
			}
			answers = append(answers, kmsg.NewFetchResponseTopicPartition())
			g.slots = append(g.slots, slot{position: position{key, p.FetchOffset, p.CurrentLeaderEpoch, p.LastFetchedEpoch, p.PartitionMaxBytes}})
			s, to := &g.slots[len(g.slots)-1], router.leaderOf(topic, p.Partition)
			g.byKey[key], s.leader, s.answer = s, to.broker, &answers[len(answers)-1]
			s.answer.Partition, s.answer.HighWatermark, s.answer.RecordBatches = p.Partition, -1, []byte{}
			switch {
			case denied:
				g.refuse(s, kerr.TopicAuthorizationFailed.Code)
			case to.broker == nil:
				g.refuse(s, to.code)
			}
			g.several = g.several || s.leader != g.slots[0].leader
		}
		g.resp.Topics = append(g.resp.Topics, kmsg.FetchResponseTopic{Topic: topic.name, TopicID: topic.id, Partitions: answers})
	}
	if len(g.marks) > 2*count+1024 {
		maps.DeleteFunc(g.marks, func(key partitionKey, _ marks) bool { return g.byKey[key] == nil })
	}
}

// hurry brings the deadline forward.
func (g *gather) hurry(within time.Duration) {
	if soon := time.Now().Add(within); soon.Before(g.deadline) {
		g.deadline = soon
	}
}

func (g *gather) refuse(s *slot, code int16) {
	if s.answer.ErrorCode, s.done = code, true; code == noLeader.code {
		g.routes.doubt(s.topicKey)
		g.hurry(failurePause)
	} else {
		g.hurry(0)
	}
}

// inherit gives slots the polls that are already out for them.
func (g *gather) inherit() {
	for _, p := range slices.Backward(g.polls) {
		if p.terms != g.terms {
			continue
		}
		for _, at := range p.positions {
			if s := g.byKey[at.partitionKey]; s != nil && s.position == at && s.leader == p.broker && s.poll == nil && !s.done {
				s.poll = p
			}
		}
	}
}

// slotsOf returns the slots that p is to answer.
func (g *gather) slotsOf(p *poll) (slots []*slot) {
	for _, at := range p.positions {
		if s := g.byKey[at.partitionKey]; s != nil && s.poll == p {
			slots = append(slots, s)
		}
	}
	return slots
}

// dispatch starts polls for the slots that have none.
func (g *gather) dispatch() {
	var brokers []*broker
	for i := range g.slots {
		if s := &g.slots[i]; !s.done && s.poll == nil && !slices.Contains(brokers, s.leader) {
			brokers = append(brokers, s.leader)
		}
	}
	for _, b := range brokers {
		g.makeRoomAt(b)
		wait := time.Until(g.deadline)
		p := &poll{broker: b, terms: g.terms, maxBytes: min(g.maxBytes, g.memory.pollBytes()), probe: wait <= 0, due: g.deadline}
		for i := range g.slots {
			if s := &g.slots[i]; !s.done && s.poll == nil && s.leader == b {
				s.poll, p.positions = p, append(p.positions, s.position)
				// Another leader may answer first, and then these marks are needed.
				known, ok := g.marks[s.partitionKey]
				p.probe = p.probe || g.several && (!ok || known.highWatermark < s.offset)
			}
		}
		g.own[p] = true
		g.start(g.session.waiting, p, g.ClientID, wait)
	}
}

// makeRoomAt drops polls that nobody wants, and if that is not enough, all of them.
func (g *gather) makeRoomAt(b *broker) {
	for _, all := range []bool{false, true} {
		polls := slices.DeleteFunc(slices.Clone(g.polls), func(p *poll) bool { return p.broker != b })
		if len(polls) < maxPollsPerBroker {
			return
		}
		for _, p := range polls {
			if slots := g.slotsOf(p); all || len(slots) == 0 {
				for _, s := range slots {
					s.poll = nil
				}
				g.remove(p)
			}
		}
	}
}

// await returns when the fetch is to be answered.
func (g *gather) await() error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for first := true; ; first = false {
		if first || time.Now().Before(g.deadline) {
			g.dispatch()
		}
		progressed, full := g.collect()
		if err := g.session.waiting.Err(); err != nil {
			return engine.ErrClosed
		}
		pause := time.Until(g.deadline)
		if full || !slices.ContainsFunc(g.slots, func(s slot) bool { return !s.done }) && pause <= 0 {
			return nil
		}
		if pause > 0 && progressed {
			continue
		}
		if pause <= 0 {
			// A poll that waits is due only if nothing has cut this fetch short.
			due := func(p *poll) bool { return g.own[p] && (p.probe || !p.due.After(g.deadline)) }
			if !slices.ContainsFunc(g.polls, due) {
				return nil
			}
			if pause += stragglerWait; !g.heard {
				pause = time.Hour // The polls time out by themselves.
			} else if pause <= 0 {
				return nil
			}
		}
		timer.Reset(pause)
		select {
		case <-g.wake:
		case <-timer.C:
		case <-g.session.waiting.Done():
		}
	}
}

// collect takes in the polls that have arrived, oldest first, so that each gets
// its turn. full says that one had to be left for the next fetch.
func (g *gather) collect() (progressed, full bool) {
	for _, p := range slices.Clone(g.polls) {
		if !p.arrived.Load() {
			continue
		}
		slots := g.slotsOf(p)
		if len(slots) == 0 {
			continue
		}
		if !g.take(p, slots) {
			full = true
			continue
		}
		for _, s := range slots {
			s.poll = nil
		}
		g.remove(p)
		progressed = true
	}
	return progressed, full
}

// take reads p's response into its slots, unless there is no room for it.
func (g *gather) take(p *poll, slots []*slot) bool {
	if p.err == nil && g.taken+p.size > int(g.maxBytes) {
		if g.taken > 0 {
			return false
		}
		if p.maxBytes > g.maxBytes {
			return true // It was asked under a higher limit, and is asked again.
		}
	}
	frame, err := p.frame, p.err
	var shared *sharedFrame
	if frame == nil && err == nil {
		cost, ok := g.reserve(p.size)
		if !ok {
			return false
		}
		if g.WantSpans {
			frame = buffers.Get(p.size)[:p.size]
			shared = &sharedFrame{memory: g.memory, bytes: frame, cost: cost}
			shared.users.Store(1)
			defer shared.Release()
		} else {
			frame = make([]byte, p.size)
			defer g.memory.release(cost) // From then on the caller answers for it.
		}
		err = p.readInto(frame)
	}
	resp := &kmsg.FetchResponse{Version: g.terms.version}
	if err == nil {
		err = decode(frame, resp)
	}
	if err == nil {
		g.place(p, resp, shared)
	}
	// What an earlier fetch's poll did not bring is asked for again.
	if g.own[p] && (err != nil || resp.ErrorCode != 0) {
		for _, s := range slots {
			g.refuse(s, noLeader.code)
		}
	}
	return true
}

// reserve waits for memory only while the fetch holds none, so none can deadlock.
// The gateway's own reads are few and small, and must not wait behind clients.
func (g *gather) reserve(size int) (cost int64, ok bool) {
	if g.session.isOwn() {
		return 0, true
	}
	if cost, ok := g.memory.tryReserve(size); ok || g.taken > 0 {
		return cost, ok
	}
	ctx, cancel := context.WithTimeout(g.session.waiting, max(time.Until(g.deadline), memoryWait))
	defer cancel()
	return g.memory.reserve(ctx, size)
}

// place moves a broker's answers into their slots.
func (g *gather) place(p *poll, resp *kmsg.FetchResponse, shared *sharedFrame) {
	own, size := g.own[p], 0
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			size += len(t.Partitions[i].RecordBatches)
		}
	}
	// A probe's records do not count if they are fewer than the client would wait for.
	last := own && (!p.probe || !time.Now().Before(g.deadline))
	enough := last || !p.probe || size >= int(g.terms.minBytes)
	if g.heard = true; last || resp.ThrottleMillis > 0 {
		g.resp.ThrottleMillis = max(g.resp.ThrottleMillis, resp.ThrottleMillis)
		g.hurry(0)
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			got := &t.Partitions[i]
			s := g.byKey[partitionKey{topicKey{t.Topic, t.TopicID}, got.Partition}]
			if s == nil || s.poll != p || s.done {
				continue
			}
			if got.ErrorCode == 0 {
				g.marks[s.partitionKey] = marks{got.HighWatermark, got.LastStableOffset, got.LogStartOffset}
			} else if misrouted(got.ErrorCode) {
				g.routes.doubt(s.topicKey)
			}
			records := enough && len(got.RecordBatches) > 0
			// A follower that has just become leader may be behind the client's offset.
			trouble := got.ErrorCode != 0 || got.DivergingEpoch.Epoch >= 0 || got.HighWatermark < s.offset
			if records || last || own && trouble {
				g.fill(s, got, shared)
				g.hurry(0)
			}
		}
	}
	if own && len(resp.Topics) == 0 {
		g.hurry(0)
	}
}

// fill copies only the fields that name no broker.
func (g *gather) fill(s *slot, got *kmsg.FetchResponseTopicPartition, shared *sharedFrame) {
	a, batches := s.answer, got.RecordBatches
	a.ErrorCode, a.HighWatermark, a.LastStableOffset, a.LogStartOffset = got.ErrorCode, got.HighWatermark, got.LastStableOffset, got.LogStartOffset
	a.DivergingEpoch.Epoch, a.DivergingEpoch.EndOffset = got.DivergingEpoch.Epoch, got.DivergingEpoch.EndOffset
	a.AbortedTransactions = got.AbortedTransactions
	for i := range a.AbortedTransactions {
		a.AbortedTransactions[i].UnknownTags = kmsg.Tags{} // They alias the frame.
	}
	s.done, g.taken = true, g.taken+len(batches)
	switch {
	case len(batches) == 0:
	case shared == nil:
		a.RecordBatches = batches
	case len(batches) < spanBytes:
		a.RecordBatches = bytes.Clone(batches)
	default:
		shared.users.Add(1)
		g.spans = append(g.spans, kafkawire.PartitionSpan{Topic: s.name, TopicID: s.id, Partition: s.partition, Span: &span{shared, batches}})
	}
}

// fillRest answers for the leaders that have not. A fetch that does not wait may
// be looking for the end of the log, so old marks will not do for it.
func (g *gather) fillRest() {
	for i := range g.slots {
		s := &g.slots[i]
		switch known, ok := g.marks[s.partitionKey]; {
		case s.done:
		case g.noWait && g.taken == 0:
			s.answer.ErrorCode = noLeader.code
		case ok && known.highWatermark >= s.offset:
			s.answer.HighWatermark, s.answer.LastStableOffset, s.answer.LogStartOffset = known.highWatermark, known.lastStable, known.logStart
		}
	}
}
