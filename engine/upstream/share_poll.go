package upstream

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/lane"
)

const (
	// Records that come after their fetch was answered are released once the client has not
	// fetched for maxHold, and in any case when a quarter of their locks' time has passed.
	maxHold = 2 * time.Second

	// slowPeriod is how long a broker is not passed over once that has cost records a delivery.
	slowPeriod = time.Minute

	releaseType int8 = 2
)

// sharePoll is one ShareFetch at one leader. The records that it acquires have exactly one
// of three ends: a fetch takes them, the poll releases them, or the session's end does.
type sharePoll struct {
	leader *leaderSession
	from   sender
	req    *kmsg.ShareFetchRequest
	// due is when the leader should have answered.
	due time.Time

	// These are set before the poll is sent to its session's arrivals.
	resp *kmsg.ShareFetchResponse
	err  error
	// cost is held in the fetch memory. A fetch that takes the poll frees it.
	cost int64

	// taken is how the fetch that has received the poll says whether it delivers the records.
	taken    chan bool
	finished atomic.Bool
}

// startPoll asks for records of the partitions, which nobody modifies afterwards.
func (l *leaderSession) startPoll(from sender, req *kmsg.ShareFetchRequest, partitions map[partitionKey]bool) *sharePoll {
	p := &sharePoll{leader: l, from: from, req: req, due: time.Now().Add(millis(req.MaxWaitMillis)), taken: make(chan bool, 1)}
	l.poll = p
	logger := l.share.engine.opts.Logger
	lane.Go(logger, func() {
		defer signal(l.share.wake)
		defer p.finished.Store(true)
		lane.Do(logger, func() { p.err = p.ask(partitions) }, func(err error) { p.err = err })
		late := time.Since(p.due) > stragglerWait
		if !p.offer() {
			p.release(late)
		}
	}, nil)
	return p
}

// isPolling is true until the latest poll's records have been taken or released.
func (l *leaderSession) isPolling() bool { return l.poll != nil && !l.poll.finished.Load() }

func (p *sharePoll) ask(partitions map[partitionKey]bool) error {
	l := p.leader
	return l.exchange(l.share.open, p.from, millis(p.req.MaxWaitMillis), func(ctx context.Context) error {
		l.changeTo(partitions, p.req)
		if err := l.conn.write(p.from.clientID, p.req); err != nil {
			return err
		}
		size, err := l.conn.awaitResponse()
		if err != nil {
			return err
		}
		if size > eagerBytes && !p.from.user.isOwn() {
			cost, ok := l.share.engine.memory.reserve(ctx, size)
			if !ok {
				return context.Cause(ctx)
			}
			p.cost = cost
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(l.conn.reader, frame); err != nil {
			return err
		}
		resp := &kmsg.ShareFetchResponse{Version: p.req.Version}
		if err := decode(frame, resp); err != nil {
			return err
		}
		p.resp = resp
		l.conn.noteThrottle(resp.ThrottleMillis)
		l.advance(resp.ErrorCode)
		return nil
	})
}

// offer reports whether a fetch has taken the poll.
func (p *sharePoll) offer() bool {
	s, lockMillis := p.leader.share, int32(defaultLockMillis)
	if p.err == nil {
		lockMillis = cmp.Or(p.resp.AcquisitionLockTimeoutMillis, lockMillis)
	}
	latest := time.Now().Add(millis(lockMillis) / 4)
	for {
		since := cmp.Or(s.lastFetch.Load(), new(time.Now()))
		hold := time.Until(earlier(since.Add(maxHold), latest))
		if hold <= 0 {
			return false
		}
		select {
		case s.arrivals <- p:
			return <-p.taken
		case <-time.After(hold):
		case <-s.open.Done():
			return false
		}
	}
}

// release gives the records back. Where it cannot, the session with the leader has ended, which does the same.
func (p *sharePoll) release(late bool) {
	topics := p.asReleases()
	l := p.leader
	l.share.engine.memory.release(p.cost)
	if len(topics) == 0 {
		return
	}
	if late {
		l.broker.noteWaste(l.share.group)
	}
	_, err := l.acknowledge(l.share.open, p.from, &kmsg.ShareAcknowledgeRequest{Topics: topics}, false)
	if err == nil {
		l.broker.shareWaiters.wakeOne(l.share.group, partitionsOf(topics))
	}
}

func (b *broker) noteWaste(group string) {
	if b.mayBePassedOver() {
		b.engine.opts.Logger.Warn("an upstream broker gave records too late for their ShareFetch, so they are released; workers will wait for it",
			"broker", b.id, "group", group, "for", slowPeriod)
	}
	b.wastedAt.Store(new(time.Now()))
}

// mayBePassedOver keeps a broker that stays slow from using up the deliveries of its records.
func (b *broker) mayBePassedOver() bool {
	at := b.wastedAt.Load()
	return at == nil || time.Since(*at) > slowPeriod
}

// asReleases lists what the poll has acquired, as acknowledgements that release it.
func (p *sharePoll) asReleases() (topics []ackTopic) {
	if p.err != nil {
		return nil
	}
	release := func(r kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) ackBatch {
		return ackBatch{FirstOffset: r.FirstOffset, LastOffset: r.LastOffset, AcknowledgeTypes: []int8{releaseType}}
	}
	for _, t := range p.resp.Topics {
		topic := ackTopic{TopicID: t.TopicID}
		for _, got := range t.Partitions {
			if len(got.AcquiredRecords) > 0 {
				topic.Partitions = append(topic.Partitions, ackPartition{Partition: got.Partition, AcknowledgementBatches: mapped(got.AcquiredRecords, release)})
			}
		}
		if len(topic.Partitions) > 0 {
			topics = append(topics, topic)
		}
	}
	return topics
}

// acquired says how much the poll has brought, and from which partitions.
func (p *sharePoll) acquired() (records int64, bytes int, partitions []partitionKey) {
	if p.err != nil {
		return 0, 0, nil
	}
	for _, t := range p.resp.Topics {
		for _, got := range t.Partitions {
			bytes += len(got.Records)
			for _, r := range got.AcquiredRecords {
				records += r.LastOffset - r.FirstOffset + 1
			}
			if len(got.AcquiredRecords) > 0 {
				partitions = append(partitions, partitionKey{topicKey{id: t.TopicID}, got.Partition})
			}
		}
	}
	return records, bytes, partitions
}
