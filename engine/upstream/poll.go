package upstream

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/lane"
)

const (
	// eagerBytes is the size up to which a response is read as soon as it comes,
	// outside the fetch memory, which frees its connection.
	eagerBytes = 16 << 10
	// pollLinger is how long polls are kept for a client that has stopped fetching.
	pollLinger = time.Minute
	// maxPollsPerBroker bounds the connections of a client whose partitions keep changing.
	maxPollsPerBroker = 4
)

// terms are what, beside its positions, a poll must share with a fetch to serve it.
type terms struct {
	version   int16
	isolation int8
	minBytes  int32
}

// position is what a fetch asks of one partition.
type position struct {
	partitionKey
	offset                        int64
	leaderEpoch, lastFetchedEpoch int32
	maxBytes                      int32
}

// poll is one Fetch at one broker. It can outlive the client's fetch that began
// it, and then serves a later one that asks for any of the same positions.
type poll struct {
	broker    *broker
	terms     terms
	positions []position
	maxBytes  int32
	// probe says that the poll does not wait for records. Others wait until due.
	probe  bool
	due    time.Time
	cancel context.CancelFunc

	// arrived is set once the rest has been. Then there is an error, a whole
	// frame, or a connection that has size bytes to be read.
	arrived atomic.Bool
	err     error
	frame   []byte
	conn    *conn
	size    int
	// keep stops cancel from closing conn.
	keep func() bool
}

// fetcher is what a session keeps from one fetch to the next.
type fetcher struct {
	// mu is held for the whole of a fetch.
	mu sync.Mutex
	// polls has the oldest first.
	polls []*poll
	// marks holds the last ones seen, which may be out of date.
	marks   map[partitionKey]marks
	markers map[*broker]*marker
	// wake is signalled when a poll arrives.
	wake chan struct{}
	idle *time.Timer
}

func (f *fetcher) begin() {
	f.mu.Lock()
	if f.wake == nil {
		f.wake, f.idle = make(chan struct{}, 1), time.AfterFunc(pollLinger, f.abandon)
	}
	f.idle.Stop()
	if f.marks == nil {
		f.marks, f.markers = map[partitionKey]marks{}, map[*broker]*marker{}
	}
}

func (f *fetcher) end() {
	if len(f.polls) > 0 {
		f.idle.Reset(pollLinger)
	}
	f.mu.Unlock()
}

// abandon ends every poll.
func (f *fetcher) abandon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.polls {
		p.cancel()
	}
	f.polls, f.marks, f.markers = nil, nil, nil
	if f.idle != nil {
		f.idle.Stop()
	}
}

// remove takes p off the list, and closes its connection unless that has been given back.
func (f *fetcher) remove(p *poll) {
	p.cancel()
	f.polls = slices.DeleteFunc(f.polls, func(other *poll) bool { return other == p })
}

// start sends a poll, which ends with its session.
func (f *fetcher) start(user *session, p *poll, clientID string, wait time.Duration) {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.IsolationLevel, req.MinBytes = p.terms.version, p.terms.isolation, p.terms.minBytes
	req.MaxBytes = p.maxBytes
	req.ReplicaID, req.SessionEpoch = -1, -1
	if !p.probe {
		req.MaxWaitMillis = int32((wait + time.Millisecond - 1).Milliseconds())
	}
	for i, at := range p.positions {
		if i == 0 || at.topicKey != p.positions[i-1].topicKey {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: at.name, TopicID: at.id})
		}
		part, topic := kmsg.NewFetchRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
		part.Partition, part.FetchOffset, part.PartitionMaxBytes = at.partition, at.offset, at.maxBytes
		part.CurrentLeaderEpoch, part.LastFetchedEpoch = at.leaderEpoch, at.lastFetchedEpoch
		topic.Partitions = append(topic.Partitions, part)
	}

	var ctx context.Context
	ctx, p.cancel = context.WithCancel(user.waiting)
	f.polls = append(f.polls, p)
	go func() {
		lane.Do(p.broker.engine.opts.Logger, func() { p.err = p.run(ctx, user, clientID, req) }, func(err error) { p.err = err })
		p.arrived.Store(true)
		signal(f.wake)
	}()
}

func (p *poll) run(ctx context.Context, user *session, clientID string, req *kmsg.FetchRequest) (err error) {
	if p.conn, err = p.broker.take(ctx, user); err != nil {
		return err
	}
	p.keep = context.AfterFunc(ctx, p.conn.close)
	if err := p.conn.SetDeadline(time.Now().Add(millis(req.MaxWaitMillis) + answerTimeout)); err != nil {
		return err
	}
	if err := p.conn.write(clientID, req); err != nil {
		return err
	}
	if p.size, err = p.conn.awaitResponse(); err != nil || p.size > eagerBytes {
		return err
	}
	p.frame = make([]byte, p.size)
	return p.readInto(p.frame)
}

// readInto takes the response off the connection, and gives that back.
func (p *poll) readInto(frame []byte) error {
	if err := p.conn.SetDeadline(time.Now().Add(answerTimeout)); err != nil {
		return err
	}
	if _, err := io.ReadFull(p.conn.reader, frame); err != nil {
		return err
	}
	body := kbin.Reader{Src: bodyOf(frame, &kmsg.FetchResponse{Version: p.terms.version})}
	p.conn.noteThrottle(body.Int32()) // It is the first field.
	if p.conn.SetDeadline(time.Time{}) == nil && p.keep() {
		p.broker.giveBack(p.conn)
	}
	return nil
}
