package group

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/kafkawire"
)

// APIs is what [Coordinator.Handle] serves. TxnOffsetCommit is not among them:
// the transaction coordinator serves it, in versions 0 to 6, through
// [Coordinator.CommitTransactionalOffsets].
var APIs = map[kmsg.Key]kafkawire.Range{
	kmsg.OffsetCommit:           {Min: 2, Max: 10},
	kmsg.OffsetFetch:            {Min: 1, Max: 10},
	kmsg.JoinGroup:              {Min: 0, Max: 9},
	kmsg.Heartbeat:              {Min: 0, Max: 4},
	kmsg.LeaveGroup:             {Min: 0, Max: 5},
	kmsg.SyncGroup:              {Min: 0, Max: 5},
	kmsg.DescribeGroups:         {Min: 0, Max: 6},
	kmsg.ListGroups:             {Min: 0, Max: 5},
	kmsg.DeleteGroups:           {Min: 0, Max: 3},
	kmsg.OffsetDelete:           {Min: 0, Max: 0},
	kmsg.ConsumerGroupHeartbeat: {Min: 0, Max: 1},
	kmsg.ConsumerGroupDescribe:  {Min: 0, Max: 1},
	kmsg.ShareGroupHeartbeat:    {Min: 1, Max: 1},
	kmsg.ShareGroupDescribe:     {Min: 1, Max: 1},
}

// Topic is what the coordinator needs to know of a topic.
type Topic struct {
	Name       string
	ID         [16]byte
	Partitions int32
}

// Topics looks up the topics that exist. Its methods are called under the
// coordinator's lock: they must not block, nor take a lock that is held during
// a call to the coordinator.
type Topics interface {
	ByName(name string) (Topic, bool)
	ByID(id [16]byte) (Topic, bool)
	All() []Topic
}

// Client is the sender of a request.
type Client struct {
	ID string
	// Host is shown as given when a group is described. Kafka's form is "/127.0.0.1".
	Host string
	// MayDescribe, if set, says which topics a regex subscription may match.
	MayDescribe func(topic string) bool
	// Holder is who the groups that the client starts count against.
	Holder limit.Holder
}

// Options is what Open needs.
type Options struct {
	Ledger ledger.Ledger
	Topics Topics
	Config Config
	// GroupConfig, if set, returns a group's own settings by their Kafka names.
	// It is bound by the same rule as Topics.
	GroupConfig func(group string) map[string]string
	// TenantCopy, if set, has each commit carry the [ledger.Shown] batches for Kafka's offsets
	// topic. It returns the prefix of a group's tenant if that needs a copy of them, or "".
	// It is bound by the same rule as Topics.
	TenantCopy func(group string) string
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// Coordinator serves the group and offset APIs. It is safe for concurrent use.
type Coordinator struct {
	ledger ledger.Ledger
	topics Topics
	log    *slog.Logger

	mu      sync.Mutex
	machine *machine
	display *display
	commits
	timer *time.Timer
	// alarm is when timer fires, or zero if it is not set.
	alarm  time.Time
	closed bool
	// idle is signalled when a membership commit ends.
	idle sync.Cond
}

// Open loads the stored groups and offsets. Members get a full session timeout
// in which to come back.
func Open(o Options) (*Coordinator, error) {
	if err := o.Config.Validate(); err != nil {
		return nil, fmt.Errorf("group settings: %w", err)
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	c := &Coordinator{ledger: o.Ledger, topics: o.Topics, log: o.Logger}
	c.idle.L = &c.mu
	c.machine = newMachine(o, time.Now(), func() (id [16]byte) {
		rand.Read(id[:])
		return id
	})
	c.machine.groupLimit = limit.New("limits.max_groups", o.Config.MaxGroups, c.groupCount)
	c.machine.memoryLimit = limit.New("limits.group_memory", o.Config.MaxStateBytes, c.stateBytes)
	if err := c.machine.load(o.Ledger.Scan(keyPrefix)); err != nil {
		return nil, fmt.Errorf("load groups: %w", err)
	}
	c.machine.loadHolders(o.Ledger)
	c.display = newDisplay(c.machine, o.TenantCopy, c.showLater)
	c.step(nil, func(*machine) {})
	return c, nil
}

// Close answers waiting members with NOT_COORDINATOR, stops the timers and
// waits for membership changes to be stored, so the ledger must still be open.
func (c *Coordinator) Close() {
	c.step(nil, func(s *machine) {
		c.closed = true
		c.timer.Stop()
		for _, g := range s.groups {
			s.releaseAll(g, kerr.NotCoordinator)
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.storing != nil {
		c.idle.Wait()
	}
}

// Handle serves a request that is in [APIs], and waits for its answer, which
// for JoinGroup and SyncGroup may take a whole rebalance. It borrows req until
// it returns. It fails only if ctx ends first; the request still takes effect.
func (c *Coordinator) Handle(ctx context.Context, client Client, req kmsg.Request) (kmsg.Response, error) {
	answer := make(chan kmsg.Response, 1)
	from := &call{client: client, version: req.GetVersion(), deliver: func(r kmsg.Response) { answer <- r }}
	if heartbeat, ok := req.(*kmsg.ConsumerGroupHeartbeatRequest); ok {
		from.match = c.matchIfStale(client, heartbeat)
	}
	c.step(nil, func(s *machine) {
		if c.closed && mayWait(req) {
			s.reply(from, refusal(req, kerr.NotCoordinator), scope{})
			return
		}
		s.handle(from, req)
	})
	select {
	case resp := <-answer:
		return orUnavailable(resp, req), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// TryCommit starts an OffsetCommit and reports true, unless it would have to wait for the
// coordinator's lock. It then calls reply once, without that lock, and borrows req until then.
func (c *Coordinator) TryCommit(holder limit.Holder, req *kmsg.OffsetCommitRequest, reply func(kmsg.Response)) bool {
	if !c.mu.TryLock() {
		return false
	}
	from := &call{client: Client{Holder: holder}, version: req.Version, deliver: func(resp kmsg.Response) { reply(orUnavailable(resp, req)) }}
	deliver(c.decideAndUnlock(nil, func(s *machine) { s.handle(from, req) }))
	return true
}

// orUnavailable stands in for a response that was lost with its commit.
func orUnavailable(resp kmsg.Response, req kmsg.Request) kmsg.Response {
	if resp == nil {
		return refusal(req, kerr.CoordinatorNotAvailable)
	}
	return resp
}

// mayWait reports whether the answer to req can depend on other members.
func mayWait(req kmsg.Request) bool {
	key := kmsg.Key(req.Key())
	return key == kmsg.JoinGroup || key == kmsg.SyncGroup
}

// matchIfStale matches a member's regex against the topics, if that is due.
// It does so outside the lock, because the client chooses how costly it is.
func (c *Coordinator) matchIfStale(client Client, req *kmsg.ConsumerGroupHeartbeatRequest) *regexMatch {
	c.mu.Lock()
	match := c.machine.staleRegex(time.Now(), req)
	c.mu.Unlock()
	if match != nil {
		match.run(c.topics.All(), client.MayDescribe)
	}
	return match
}

// TopicsChanged must be called once Topics shows that a topic was created,
// grown or deleted. Consumer groups react at their next heartbeat.
func (c *Coordinator) TopicsChanged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machine.topicsVersion++
}

// TopicDeleted drops every offset of a topic. It calls via exactly once, under
// the coordinator's lock, with the records that must be stored with the
// deletion. If that commit fails, the offsets are back. It does not block.
func (c *Coordinator) TopicDeleted(id [16]byte, via ledger.CommitFunc) {
	c.step(via, func(s *machine) { s.dropTopic(id) })
}

// CommitTransactionalOffsets stores offsets that take effect when their
// producer's transaction commits; the caller has verified that transaction. It
// calls via exactly once, under the coordinator's lock, and reply once, without
// that lock, after via's commit has ended. It does not block, and borrows req
// only until it returns.
func (c *Coordinator) CommitTransactionalOffsets(holder limit.Holder, req *kmsg.TxnOffsetCommitRequest, via ledger.CommitFunc, reply func(kmsg.Response)) {
	ifLost := refusal(req, kerr.CoordinatorNotAvailable) // By the time that is known, req has gone.
	from := &call{client: Client{Holder: holder}, version: req.Version, deliver: func(resp kmsg.Response) { reply(cmp.Or(resp, ifLost)) }}
	c.step(via, func(s *machine) { s.handle(from, req) })
}

// EndTransaction applies or discards a producer's pending offsets. It calls via
// exactly once, under the coordinator's lock, even with no records. If that
// commit fails, the offsets are pending again as soon as its done function has
// run. It does not block.
func (c *Coordinator) EndTransaction(producerID int64, commit bool, via ledger.CommitFunc) {
	c.step(via, func(s *machine) { s.endTransaction(producerID, commit) })
}

// step runs one event through the machine and acts on what comes out. Changes
// to offsets go through via, if it is given, and to the ledger otherwise.
func (c *Coordinator) step(via ledger.CommitFunc, event func(*machine)) {
	c.mu.Lock()
	deliver(c.decideAndUnlock(via, event))
}

func deliver(answers []*answer) {
	for _, a := range answers {
		a.to.deliver(a.resp)
	}
}

// decideAndUnlock is the locked part of step. It returns the answers that may be sent.
func (c *Coordinator) decideAndUnlock(via ledger.CommitFunc, event func(*machine)) []*answer {
	defer c.mu.Unlock()
	c.machine.now = time.Now()
	event(c.machine)
	c.store(via)
	c.setAlarm()
	ready := c.ready
	c.ready = nil
	return ready
}

func (c *Coordinator) setAlarm() {
	next := c.machine.nextDeadline()
	if c.closed || !c.alarm.IsZero() && !next.Before(c.alarm) {
		return
	}
	c.alarm = next
	if c.timer != nil {
		c.timer.Reset(time.Until(next))
		return
	}
	c.timer = time.AfterFunc(time.Until(next), func() {
		c.step(nil, func(s *machine) {
			c.alarm = time.Time{}
			if !c.closed {
				s.tick()
			}
		})
	})
}
