package upstream

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/internal/lane"
)

// inlineBytes is the size up to which copying a batch is cheaper than pointing at it.
const inlineBytes = 2 << 10

// pipe carries one session's produces to one broker, without waiting for the
// answers. The session's lane writes, and a goroutine of its own reads.
type pipe struct {
	producer *producer
	conn     *conn
	// done is closed once every part has been answered and the reader has gone.
	done chan struct{}

	mu      sync.Mutex
	waiting []awaited
	// unacked holds the topics that were sent with acks=0.
	unacked         map[topicKey]bool
	draining, ended bool
}

// awaited is a request without its response. It has no part if it only marks the end.
type awaited struct {
	part
	correlationID int32
}

func newPipe(pr *producer, c *conn) *pipe {
	p := &pipe{producer: pr, conn: c, done: make(chan struct{})}
	lane.Go(pr.logger(), p.read, nil)
	return p
}

// state reports whether the pipe takes more, and if not, whether the broker
// closed it on produces that have no other answer.
func (p *pipe) state() (open, lostUnacked bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.ended, p.ended && !p.draining && len(p.unacked) > 0
}

func (p *pipe) send(part part) {
	unacked := part.req.Acks == 0
	head, frame := p.encode(part)
	defer buffers.Put(head)

	p.mu.Lock()
	ended := p.ended
	switch {
	case ended:
	case unacked:
		if p.unacked == nil {
			p.unacked = map[topicKey]bool{}
		}
		for i := range part.topics {
			key, _ := openProduced(&part.topics[i])
			p.unacked[key] = true
		}
	default:
		p.awaitLocked(part)
	}
	p.mu.Unlock()
	if ended {
		p.producer.fail(part, noLeader.code)
		return
	}

	err := p.conn.SetWriteDeadline(time.Now().Add(answerTimeout + millis(part.req.TimeoutMillis)))
	if err == nil {
		_, err = frame.WriteTo(p.conn.Conn)
	}
	if err != nil {
		p.conn.close()
		<-p.done
	}
	if unacked && err != nil {
		p.producer.lose(part)
	} else if unacked {
		p.producer.answer(part, &kmsg.ProduceResponse{})
	}
}

func (p *pipe) awaitLocked(part part) {
	p.waiting = append(p.waiting, awaited{part, p.conn.sent})
	if len(p.waiting) == 1 {
		p.armLocked()
	}
}

// armLocked gives the broker its time for the first request that waits.
func (p *pipe) armLocked() {
	var deadline time.Time
	if len(p.waiting) > 0 {
		deadline = time.Now().Add(answerTimeout)
		if p.waiting[0].produce != nil {
			deadline = deadline.Add(millis(p.waiting[0].req.TimeoutMillis))
		}
	}
	_ = p.conn.SetReadDeadline(deadline) // The read fails too, if this does.
}

// closeWhenDrained ends the pipe once the broker has dealt with all that was
// sent. A last request shows when that is, since acks=0 has no response.
func (p *pipe) closeWhenDrained() {
	req := &kmsg.ApiVersionsRequest{}
	frame := p.conn.appendHeader(nil, ownClientID, req)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	p.mu.Lock()
	p.draining = p.draining || !p.ended
	p.awaitLocked(part{})
	p.mu.Unlock()
	_ = p.conn.SetWriteDeadline(time.Now().Add(answerTimeout))
	_, _ = p.conn.Write(frame) // The reader meets any failure.
}

// retire is closeWhenDrained for a caller that goes on in order.
func (p *pipe) retire() {
	p.closeWhenDrained()
	<-p.done
}

func (p *pipe) read() {
	defer close(p.done)
	defer context.AfterFunc(p.producer.ctx(), p.conn.close)()
	// After a panic, those that wait are answered as if the connection had broken.
	lane.Do(p.producer.logger(), func() {
		for p.readOne() {
		}
	}, nil)
	p.conn.close()
	p.mu.Lock()
	lost := p.waiting
	p.waiting, p.ended = nil, true
	if !p.draining {
		for key := range p.unacked {
			p.producer.session.engine.routes.markStale(key)
		}
	}
	p.mu.Unlock()
	for _, a := range lost {
		if a.produce != nil {
			p.producer.lose(a.part)
		}
	}
}

func (p *pipe) readOne() (more bool) {
	size, correlationID, err := p.conn.readHead()
	if err != nil {
		return false
	}
	frame := buffers.Get(size)[:size]
	defer buffers.Put(frame)
	if _, err := io.ReadFull(p.conn.reader, frame); err != nil {
		return false
	}
	p.mu.Lock()
	if len(p.waiting) == 0 || p.waiting[0].correlationID != correlationID || p.waiting[0].produce == nil {
		p.mu.Unlock()
		return false
	}
	part := p.waiting[0].part
	resp := &kmsg.ProduceResponse{Version: part.req.Version}
	if err = decode(frame, resp); err == nil {
		p.waiting = slices.Delete(p.waiting, 0, 1)
		p.armLocked()
	}
	p.mu.Unlock()
	if err != nil {
		return false
	}
	// Unknown tags alias the frame, and might name a broker.
	for i := range resp.Topics {
		resp.Topics[i].UnknownTags = kmsg.Tags{}
		for j := range resp.Topics[i].Partitions {
			resp.Topics[i].Partitions[j].UnknownTags = kmsg.Tags{}
		}
	}
	lane.Do(p.producer.logger(), func() { p.producer.answer(part, resp) }, func(err error) { p.producer.giveUp(part.produce, err) })
	return true
}

// encode lays a Produce out as pieces of head with the client's own bytes between
// them. kmsg would copy the batches.
func (p *pipe) encode(part part) (head []byte, frame net.Buffers) {
	req, flexible := part.req, part.req.IsFlexible()
	type splice struct {
		at    int
		batch []byte
	}
	var splices []splice
	// length takes -1 for null. Without compact forms, a string's has 16 bits.
	length := func(n int, isString bool) {
		switch {
		case flexible:
			head = kbin.AppendUvarint(head, uint32(n+1))
		case isString:
			head = kbin.AppendInt16(head, int16(n))
		default:
			head = kbin.AppendInt32(head, int32(n))
		}
	}
	text := func(s string) {
		length(len(s), true)
		head = append(head, s...)
	}
	endStruct := func() {
		if flexible {
			head = append(head, 0)
		}
	}

	head = p.conn.appendHeader(buffers.Get(2*inlineBytes), part.ClientID, req)
	if req.TransactionID == nil {
		length(-1, true)
	} else {
		text(*req.TransactionID)
	}
	head = kbin.AppendInt32(kbin.AppendInt16(head, req.Acks), req.TimeoutMillis)
	length(len(part.topics), false)
	spliced := 0
	for _, t := range part.topics {
		if api.ByID(req) {
			head = append(head, t.TopicID[:]...)
		} else {
			text(t.Topic)
		}
		length(len(t.Partitions), false)
		for _, partition := range t.Partitions {
			head = kbin.AppendInt32(head, partition.Partition)
			length(len(partition.Records), false)
			if len(partition.Records) <= inlineBytes {
				head = append(buffers.Grow(head, len(partition.Records)+64), partition.Records...)
			} else {
				splices, spliced = append(splices, splice{len(head), partition.Records}), spliced+len(partition.Records)
			}
			endStruct()
		}
		endStruct()
	}
	endStruct()
	binary.BigEndian.PutUint32(head, uint32(len(head)-4+spliced))

	from := 0
	frame = make(net.Buffers, 0, 2*len(splices)+1)
	for _, s := range splices {
		frame, from = append(frame, head[from:s.at], s.batch), s.at
	}
	return head, append(frame, head[from:])
}
