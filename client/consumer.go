package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// ConsumerConfig configures a Consumer. It needs Topics, a TopicPattern or both.
type ConsumerConfig struct {
	Topics []string
	// TopicPattern adds the topics whose whole name matches this regular expression, now
	// or later, for as long as they exist. It matches no name that starts with "__".
	TopicPattern string
	// RefreshInterval is how often the consumer looks for topics that match and, if it
	// is standalone, for new partitions. The default is 5 s.
	RefreshInterval time.Duration
	// Group joins a consumer group, whose members share the partitions. Kafka
	// clients on the consumer protocol of KIP-848 may be members too.
	Group string
	// Name makes a standalone consumer whose offsets are stored under that name, as
	// those of a group with no members. With neither, no offsets are stored.
	Name string
	// Partitions limits a standalone consumer to these partitions of each topic.
	// The default is all, including any added later.
	Partitions []uint32
	Start      Start
	Commit     CommitPolicy
	// ReadUncommitted also delivers the records of open and aborted transactions.
	ReadUncommitted bool
	// StopAtEnd makes a standalone consumer return ErrEnd once it has delivered
	// what its partitions held when it began to read them, and perhaps some later
	// records. It waits neither for open transactions nor for a deleted topic.
	StopAtEnd bool
	// StopBefore ends some partitions earlier for StopAtEnd: no record from these
	// offsets on is delivered or counts as handled.
	StopBefore map[TopicPartition]uint64
	// MaxBytes bounds one read, and up to four are held. The default is 4 MiB.
	MaxBytes int
	// RevokeTimeout is how long a partition that the group wants back is kept for
	// its delivered records to be handled. The default is 10 s.
	RevokeTimeout time.Duration
	// OnReset is called from Next when a topic was replaced or trimmed. Without
	// it, Next returns the *ResetError, once, and can be called again.
	OnReset func(*ResetError)

	// OnAssigned is called when partitions have found their starting offsets, and they
	// are read once it returns. The first call may come before NewConsumer returns.
	OnAssigned PartitionsFunc
	// OnRevoked is called when the group wants partitions back, and within Shutdown
	// or Close. They deliver no more but are still held, so a commit works. Their last
	// delivery is waited for, until it is handled or RevokeTimeout has passed.
	OnRevoked PartitionsFunc
	// OnLost is called for partitions that are gone already, so that a commit is too late:
	// the group has dropped the member, the topic was deleted, or the Client was closed.
	OnLost PartitionsFunc
}

// Record is a record that was consumed.
type Record struct {
	TopicPartition
	Offset    uint64
	Timestamp time.Time
	// A nil Key or Value is null, which is not the same as empty.
	Key, Value []byte
	Headers    []Header

	cursor *cursor
	// The record stands for the offsets in [from, to): its own, and any gap since
	// the previous delivery.
	from, to uint64
}

// Consumer delivers records, in order within each partition. One goroutine at a
// time may ask it for records; its other methods are safe for concurrent use.
type Consumer struct {
	config ConsumerConfig
	client *Client
	policy CommitPolicy
	log    *slog.Logger
	wanted subscription
	// owner is the group or name that offsets are stored under.
	owner string
	// opened is each topic as it was when the consumer was made. It belongs to placeLoop.
	opened map[string]Topic

	// ctx ends the polling. control outlives it, for the last commit.
	ctx         context.Context
	stop        context.CancelCauseFunc
	control     *link
	dropControl context.CancelCauseFunc
	workers     sync.WaitGroup
	// callbacks outlives ctx too, for the last OnRevoked.
	callbacks     context.Context
	stopCallbacks context.CancelFunc
	// notified is closed after the last callback, and nil in a consumer that has none.
	notified chan struct{}

	// closing keeps Shutdown and Close apart, and guards ended.
	closing sync.Mutex
	ended   bool

	wakeNext, wakeReader, wakeCatcher, wakePlacer, wakeKeeper, wakeNotifier signal

	// talking is held across each commit and heartbeat, so that offsets are stored
	// in order and under the member epoch that held their partitions.
	talking lock
	member  nativewire.Member
	// nextBeat is when a heartbeat is due.
	nextBeat time.Time

	mu      sync.Mutex
	cursors []*cursor
	// topics is what wanted comes to now. It is sorted, and replaced as a whole.
	topics []string
	// lost is what OnLost has yet to be told of.
	lost []TopicPartition
	// halted says that the workers have ended, and that the time for callbacks is over.
	halted bool
	// topicIDs is the latest identity seen for each topic.
	topicIDs map[string]nativewire.TopicID
	// ready is what has been read and not delivered.
	ready      []*chunk
	readyBytes int
	// parked is the same for paused partitions. It comes before what they have in ready.
	parked           []*chunk
	parkedBytes      int
	pausedTopics     map[string]bool
	pausedPartitions map[TopicPartition]bool
	// backlogs counts the cursors that were behind when a read last began or ended.
	backlogs int
	// failure is a background error that Next has yet to return.
	failure error
	// interrupt cuts the present long poll short.
	interrupt context.CancelFunc
	// last is the cursor of the latest delivery, and outstanding its number of records
	// until the next is asked for.
	last        *cursor
	outstanding int
	batchEnded  bool
	// sinceStore counts the records handled since the last commit.
	sinceStore int
	storeDue   bool
	// abandoned says that a partition was lost with deliveries uncommitted.
	abandoned bool
}

// NewConsumer returns a consumer. A standalone one has found its starting
// offsets by then, and its Topics must exist. A group member has joined, and
// waits for topics that do not exist yet.
func (c *Client) NewConsumer(ctx context.Context, config ConsumerConfig) (*Consumer, error) {
	owner := cmp.Or(config.Group, config.Name)
	switch {
	case len(config.Topics) == 0 && config.TopicPattern == "":
		return nil, invalid("ConsumerConfig.Topics is empty, and there is no TopicPattern")
	case config.Group != "" && (config.Name != "" || len(config.Partitions) > 0 || config.StopAtEnd):
		return nil, invalid("Name, Partitions and StopAtEnd are for a standalone consumer, which has no Group")
	case config.StopBefore != nil && !config.StopAtEnd:
		return nil, invalid("ConsumerConfig.StopBefore needs StopAtEnd")
	case config.MaxBytes < 0 || config.RevokeTimeout < 0 || config.RefreshInterval < 0:
		return nil, invalid("ConsumerConfig has a negative size or time")
	case owner == "" && config.Commit.trigger != byDefault && config.Commit.automatic():
		return nil, invalid("a commit policy needs a Group or Name to store offsets under")
	case owner == "":
		config.Commit = CommitDisabled()
	case config.Commit.trigger == byDefault:
		config.Commit = CommitInterval(time.Second)
	}
	if err := config.Commit.check(); err != nil {
		return nil, err
	}
	wanted, err := newSubscription(config.Topics, config.TopicPattern)
	if err != nil {
		return nil, err
	}
	config.RefreshInterval = cmp.Or(config.RefreshInterval, topicLifetime)
	config.StopBefore = maps.Clone(config.StopBefore)
	config.Partitions = slices.Compact(slices.Sorted(slices.Values(config.Partitions)))
	config.MaxBytes = min(cmp.Or(config.MaxBytes, 4<<20), 1<<30)
	config.RevokeTimeout = cmp.Or(config.RevokeTimeout, 10*time.Second)

	consumer := &Consumer{
		config: config, client: c, policy: config.Commit, owner: owner, wanted: wanted, log: c.config.Logger.With("group", owner),
		pausedTopics: map[string]bool{}, pausedPartitions: map[TopicPartition]bool{},
		opened: map[string]Topic{}, topicIDs: map[string]nativewire.TopicID{},
		wakeNext: newSignal(), wakeReader: newSignal(), wakeCatcher: newSignal(), wakePlacer: newSignal(), wakeKeeper: newSignal(),
		wakeNotifier: newSignal(), talking: newLock(), member: nativewire.Member{MemberID: rand.Text()},
	}
	controlCtx, dropControl := context.WithCancelCause(c.ctx)
	consumer.control, consumer.dropControl = c.newLink(controlCtx), dropControl
	consumer.ctx, consumer.stop = context.WithCancelCause(controlCtx)
	consumer.callbacks, consumer.stopCallbacks = context.WithCancel(controlCtx)
	if err := consumer.open(ctx); err != nil {
		dropControl(ErrClosed)
		return nil, err
	}
	consumer.workers.Go(consumer.readLoop)
	consumer.workers.Go(consumer.catchUpLoop)
	consumer.workers.Go(consumer.placeLoop)
	consumer.workers.Go(consumer.keepLoop)
	if consumer.watched() {
		consumer.notified = make(chan struct{})
		go consumer.notifyLoop()
	}
	return consumer, nil
}

func (c *Consumer) inGroup() bool { return c.config.Group != "" }

// Assignment returns the partitions that the consumer holds now.
func (c *Consumer) Assignment() []TopicPartition {
	c.mu.Lock()
	defer c.mu.Unlock()
	var held []TopicPartition
	for _, cur := range c.cursors {
		held = append(held, cur.TopicPartition)
	}
	slices.SortFunc(held, TopicPartition.compare)
	return held
}
