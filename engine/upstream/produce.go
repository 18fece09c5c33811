package upstream

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/kafkawire"
)

// A client that talks to real brokers has one connection to each, so nothing
// that it sent to an old leader can reach the new one. Here it could: a batch
// that was already on its way when an earlier one failed would overtake that
// one's resend, and a leader that does not know the producer accepts any
// sequence. So a partition is pinned to its pipe while it has batches in flight
// or a failed one. Only the failed batch itself may open a new way; if another
// tries to, the connection is closed, and the client starts again in order.

var (
	errRerouted = errors.New("a partition's leader changed under pipelined produces")
	errUnacked  = errors.New("a produce with acks=0 failed")
	errInDoubt  = errors.New("the connection to a partition's leader broke under a produce")
)

// maxPins bounds the failures that one connection can make us remember.
const maxPins = kafkawire.MaxProducePartitions

type pin struct {
	// pipe is nil if the last batch found no way to a leader.
	pipe     *pipe
	inFlight int
	// failed says that no batch has succeeded since the one with this fingerprint failed.
	failed      bool
	fingerprint uint64
}

// producer forwards the Produces of one session.
type producer struct {
	session *session
	// lane routes and writes, in order. It alone uses pipes.
	lane  lane.Lane
	pipes map[*broker]*pipe

	mu   sync.Mutex
	pins map[partitionKey]pin
	// handlesRetries says that the submitter deals with failures before it sends anything else.
	handlesRetries bool
	// broken is why nothing more is forwarded.
	broken error
}

// produce is one client's request, which may have a part on several pipes.
type produce struct {
	*engine.Request
	req      *kmsg.ProduceRequest
	answered atomic.Bool

	// The producer's lock guards the rest.
	resp kmsg.ProduceResponse
	// unfinished counts the parts without an answer, and the lane while it writes.
	unfinished int
	err        error
}

func openProduced(t *kmsg.ProduceRequestTopic) (topicKey, *[]kmsg.ProduceRequestTopicPartition) {
	return topicKey{t.Topic, t.TopicID}, &t.Partitions
}

func openProduceAnswer(t *kmsg.ProduceResponseTopic) (topicKey, *[]kmsg.ProduceResponseTopicPartition) {
	return topicKey{t.Topic, t.TopicID}, &t.Partitions
}

// fingerprint tells batches apart by their size and their CRC, which covers the
// producer and the sequence.
func fingerprint(batch []byte) uint64 {
	if len(batch) < kafkawire.BatchHeaderBytes {
		return 0
	}
	return uint64(len(batch))<<32 | uint64(binary.BigEndian.Uint32(batch[17:]))
}

func (pr *producer) submit(r *engine.Request, req *kmsg.ProduceRequest) {
	p := &produce{Request: r, req: req, unfinished: 1}
	pr.lane.Go(pr.logger(), func() {
		pr.forward(p)
		pr.finishPart(p)
	}, func(err error) { pr.giveUp(p, err) })
}

func (pr *producer) logger() *slog.Logger { return pr.session.engine.opts.Logger }

// giveUp answers a produce after a panic, when its parts can no longer be counted
// on. Nothing is forwarded behind it.
func (pr *producer) giveUp(p *produce, err error) {
	if !p.answered.Swap(true) {
		p.Fail(err)
	}
	pr.mu.Lock()
	defer pr.mu.Unlock()
	pr.broken = err
}

// interrupted notes a request of another kind, which finds no Produce in flight.
func (pr *producer) interrupted() {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	if pr.handlesRetries {
		clear(pr.pins)
	}
}

func (pr *producer) close() {
	pr.lane.Go(pr.logger(), func() {
		for _, pipe := range pr.pipes {
			pipe.closeWhenDrained()
		}
		pr.pipes = nil
	}, nil)
}

// ctx outlasts a client's session, whose last writes still run. The gateway
// closes a session of its own only to stop waiting.
func (pr *producer) ctx() context.Context {
	if pr.session.isOwn() {
		return pr.session.working
	}
	return pr.session.engine.ctx
}

func (pr *producer) forward(p *produce) {
	router := route(pr.ctx(), pr.session.engine, p.req.Topics, openProduced)
	portions := splitTopics(p.req.Topics, openProduced, func(key topicKey, part *kmsg.ProduceRequestTopicPartition) destination {
		return router.leaderOf(key, part.Partition)
	})
	pipes := make([]*pipe, len(portions))
	for i := range portions {
		if s := &portions[i]; s.broker != nil {
			pipes[i] = pr.pipeTo(s.broker, p)
			if pipes[i] == nil {
				s.destination = noLeader
			}
		}
	}

	pr.mu.Lock()
	pr.handlesRetries = pr.handlesRetries || p.HandlesRetries
	if pr.session.isOwn() { // The gateway waits for each answer before it sends again.
		maps.DeleteFunc(pr.pins, func(_ partitionKey, pin pin) bool { return pin.inFlight == 0 })
	}
	blocked := pr.broken != nil
	for i, s := range portions {
		blocked = blocked || pipes[i] != nil && !pr.mayUseLocked(pipes[i], s.items)
	}
	if blocked && pr.broken == nil && !pr.handlesRetries && !pr.session.isOwn() || len(pr.pins) > maxPins {
		pr.broken, blocked = errRerouted, true
	}
	if pr.broken != nil {
		p.err = pr.broken
	}
	for i := range portions {
		if blocked && pipes[i] != nil {
			pipes[i], portions[i].destination = nil, noLeader
		}
		pr.pinLocked(pipes[i], portions[i].items)
	}
	p.unfinished += len(portions)
	pr.mu.Unlock()

	for i, s := range portions {
		if pipes[i] == nil {
			pr.fail(part{p, s.items}, s.code)
		} else {
			pipes[i].send(part{p, s.items})
		}
	}
	if pr.session.waiting.Err() != nil {
		pr.close() // This came after Close, and may have opened pipes.
	}
}

// pipeTo returns nil if the broker cannot be reached.
func (pr *producer) pipeTo(b *broker, p *produce) *pipe {
	if old := pr.pipes[b]; old != nil {
		if old.conn.needsRenewal() {
			old.retire()
		}
		open, lostUnacked := old.state()
		if open {
			return old
		}
		delete(pr.pipes, b)
		if lostUnacked && p.req.Acks == 0 {
			pr.mu.Lock()
			p.err = errUnacked // Closing is the only signal that such a client has.
			pr.mu.Unlock()
		}
	}
	c, err := b.take(pr.ctx(), pr.session)
	if err != nil {
		return nil
	}
	if pr.pipes == nil {
		pr.pipes = map[*broker]*pipe{}
	}
	pr.pipes[b] = newPipe(pr, c)
	return pr.pipes[b]
}

func (pr *producer) mayUseLocked(pipe *pipe, topics []kmsg.ProduceRequestTopic) bool {
	for i := range topics {
		key, partitions := openProduced(&topics[i])
		for _, part := range *partitions {
			pin, pinned := pr.pins[partitionKey{key, part.Partition}]
			if pinned && pin.pipe != pipe && (pin.inFlight > 0 || pin.fingerprint != fingerprint(part.Records)) {
				return false
			}
		}
	}
	return true
}

func (pr *producer) pinLocked(pipe *pipe, topics []kmsg.ProduceRequestTopic) {
	if pr.pins == nil {
		pr.pins = map[partitionKey]pin{}
	}
	for i := range topics {
		topic, partitions := openProduced(&topics[i])
		for _, part := range *partitions {
			key := partitionKey{topic, part.Partition}
			pin := pr.pins[key]
			pin.pipe, pin.inFlight = pipe, pin.inFlight+1
			pr.pins[key] = pin
		}
	}
}

// part is what one broker gets of a produce.
type part struct {
	*produce
	topics []kmsg.ProduceRequestTopic
}

// fail answers for a broker.
func (pr *producer) fail(p part, code int16) {
	pr.answer(p, refusal[*kmsg.ProduceResponse](&kmsg.ProduceRequest{Topics: p.topics}, code))
}

// lose answers a part that may or may not have been appended.
func (pr *producer) lose(p part) {
	batch := kafkawire.Batch(p.topics[0].Partitions[0].Records)
	if p.HandlesRetries && !p.ResendsInDoubt && len(batch) >= kafkawire.BatchHeaderBytes && batch.ProducerID() >= 0 {
		// The submitter cannot retry this one; its own client has to send it again.
		pr.mu.Lock()
		pr.broken, p.err = errInDoubt, errInDoubt
		pr.mu.Unlock()
	}
	pr.fail(p, kerr.RequestTimedOut.Code)
}

// answer takes a broker's response, which is empty for acks=0.
func (pr *producer) answer(p part, resp *kmsg.ProduceResponse) {
	var failures map[partitionKey]int16
	for i := range resp.Topics {
		key, partitions := openProduceAnswer(&resp.Topics[i])
		for j := range *partitions {
			answer := &(*partitions)[j]
			answer.CurrentLeader.Default()
			if answer.ErrorCode == 0 {
				continue
			}
			if failures == nil {
				failures = map[partitionKey]int16{}
			}
			failures[partitionKey{key, answer.Partition}] = answer.ErrorCode
			if misrouted(answer.ErrorCode) || answer.ErrorCode == kerr.RequestTimedOut.Code {
				pr.session.engine.routes.markStale(key)
			}
		}
	}

	pr.mu.Lock()
	for i := range p.topics {
		topic, partitions := openProduced(&p.topics[i])
		for _, sent := range *partitions {
			key := partitionKey{topic, sent.Partition}
			pr.unpinLocked(key, sent.Records, failures[key])
		}
	}
	if p.req.Acks == 0 && failures != nil {
		p.err = errUnacked
	}
	p.resp.ThrottleMillis = max(p.resp.ThrottleMillis, resp.ThrottleMillis)
	p.resp.Topics = append(p.resp.Topics, resp.Topics...)
	pr.mu.Unlock()
	pr.finishPart(p.produce)
}

func (pr *producer) unpinLocked(key partitionKey, batch []byte, code int16) {
	pin := pr.pins[key]
	pin.inFlight--
	// A topic that does not exist has no order to keep.
	absent := pin.pipe == nil && (code == kerr.UnknownTopicOrPartition.Code || code == kerr.UnknownTopicID.Code)
	switch {
	case code == 0:
		// With no pipe, a later batch has been refused while this one was in flight.
		pin.failed = pin.failed && pin.pipe == nil
	case !pin.failed && !absent && clientsResend(code):
		pin.failed, pin.fingerprint = true, fingerprint(batch)
	}
	if pin.inFlight == 0 && !pin.failed {
		delete(pr.pins, key)
	} else {
		pr.pins[key] = pin
	}
}

// clientsResend reports whether Kafka's clients send a batch again after this answer.
// Unlike the gateway, they do so after the errors for damage too.
func clientsResend(code int16) bool { return kerr.IsRetriable(kerr.ErrorForCode(code)) }

func (pr *producer) finishPart(p *produce) {
	pr.mu.Lock()
	p.unfinished--
	last := p.unfinished == 0
	pr.mu.Unlock()
	if last && !p.answered.Swap(true) {
		p.resp.Version, p.resp.Topics = p.req.Version, mergeTopics(p.resp.Topics, openProduceAnswer)
		result := engine.Result{Response: &p.resp, NoReply: p.req.Acks == 0, Err: p.err}
		lane.Do(pr.logger(), func() { p.Done(result) }, p.Fail)
	}
}
