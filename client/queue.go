package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// QueueConfig configures a Queue. It needs a Group, and Topics, a TopicPattern or both.
type QueueConfig struct {
	// Group is the share group. Kafka's share consumers may be members too. A new group
	// starts at the end of each partition, unless [Client.AlterGroupConfig] has set
	// its share.auto.offset.reset to earliest.
	Group  string
	Topics []string
	// TopicPattern adds topics as it does for a consumer.
	TopicPattern string
	// RefreshInterval is how often the queue looks for topics that match. The default is 5 s.
	RefreshInterval time.Duration
}

// Queue is a worker of a share group, which gives each record to one worker at a
// time as a [Job]. It is safe for concurrent use, and takes only as many jobs as
// there are calls of Take waiting.
type Queue struct {
	config   QueueConfig
	client   *Client
	memberID string
	wanted   subscription
	log      *slog.Logger

	// ctx ends the connections, and open only the taking of jobs.
	ctx, open          context.Context
	cancel, stopTaking context.CancelCauseFunc
	control            *link
	// memberEpoch, topics and refreshAt belong to beatLoop while that runs.
	memberEpoch int32
	// topics is what wanted comes to, until refreshAt.
	topics    []string
	refreshAt time.Time

	loops                  sync.WaitGroup
	wakeWorker, wakeBeater signal
	close                  func() error

	mu       sync.Mutex
	assigned []nativewire.Assignment
	takers   []*taker
	// held has every job that is locked for this worker.
	held map[nativewire.Position]*Job
	// spare lists those that no Take was waiting for. Some may have ended since.
	spare []*Job
	// unwanted are jobs that have ended here, and that the server has yet to get back.
	unwanted []nativewire.Position
	// failure is a background error that Take has yet to return.
	failure error
}

// taker is a waiting Take. It gets a job or an error, and then done is raised.
type taker struct {
	// deadline is zero if there is none.
	deadline time.Time
	done     signal
	job      *Job
	err      error
}

// NewQueue joins a share group. The queue waits for topics that do not exist yet.
func (c *Client) NewQueue(ctx context.Context, config QueueConfig) (*Queue, error) {
	if config.Group == "" || len(config.Topics) == 0 && config.TopicPattern == "" {
		return nil, invalid("QueueConfig needs a Group, and Topics or a TopicPattern")
	}
	if config.RefreshInterval < 0 {
		return nil, invalid("QueueConfig.RefreshInterval cannot be negative")
	}
	config.RefreshInterval = cmp.Or(config.RefreshInterval, topicLifetime)
	wanted, err := newSubscription(config.Topics, config.TopicPattern)
	if err != nil {
		return nil, err
	}
	q := &Queue{
		config: config, client: c, memberID: rand.Text(), held: map[nativewire.Position]*Job{},
		wakeWorker: newSignal(), wakeBeater: newSignal(), wanted: wanted, log: c.config.Logger.With("group", config.Group),
	}
	q.ctx, q.cancel = context.WithCancelCause(c.ctx)
	q.open, q.stopTaking = context.WithCancelCause(q.ctx)
	q.control = c.newLink(q.ctx)
	w := &queueWorker{Queue: q, link: c.newLink(q.ctx)}

	// Taking no job shows whether the server can limit and renew them.
	err = tell[*nativewire.JobsTaken](ctx, w.link, &nativewire.TakeJobs{Group: config.Group, MemberID: q.memberID})
	if err == nil {
		err = q.refreshTopics(ctx)
	}
	var nextBeat time.Duration
	if err == nil {
		nextBeat, err = q.heartbeat(ctx)
	}
	if err != nil {
		q.cancel(ErrClosed)
		return nil, err
	}
	q.close = sync.OnceValue(func() error { return q.shutDown(w) })
	q.loops.Go(func() { q.beatLoop(nextBeat) })
	q.loops.Go(w.run)
	return q, nil
}

// Take waits for a job. An error other than ErrClosed leaves the queue working,
// and Take may be called again.
func (q *Queue) Take(ctx context.Context) (*Job, error) {
	t := &taker{done: newSignal()}
	t.deadline, _ = ctx.Deadline()
	if err := cmp.Or(context.Cause(q.open), context.Cause(ctx)); err != nil {
		return nil, err
	}
	q.mu.Lock()
	q.takers = append(q.takers, t)
	q.handOut()
	q.mu.Unlock()
	q.wakeWorker.raise()

	select {
	case <-t.done:
		return t.job, t.err
	case <-ctx.Done():
	case <-q.open.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.job != nil || t.err != nil {
		return t.job, t.err
	}
	q.takers = slices.DeleteFunc(q.takers, func(other *taker) bool { return other == t })
	return nil, cmp.Or(context.Cause(q.open), context.Cause(ctx))
}

// handOut gives the waiting calls of Take what there is. The caller holds mu.
func (q *Queue) handOut() {
	q.spare = slices.DeleteFunc(q.spare, (*Job).ended)
	for len(q.takers) > 0 && q.open.Err() == nil {
		t := q.takers[0]
		switch {
		case len(q.spare) > 0:
			t.job = q.spare[0]
			t.job.takenAt = time.Now()
			q.spare[0], q.spare = nil, q.spare[1:]
		case q.failure != nil:
			t.err, q.failure = q.failure, nil
		default:
			return
		}
		q.takers[0], q.takers = nil, q.takers[1:]
		t.done.raise()
	}
}

// report passes a background failure to Take.
func (q *Queue) report(err error) {
	if err == nil {
		return
	}
	if q.open.Err() == nil {
		q.log.Warn("the queue has met a failure", "error", err)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.failure = err
	q.handOut()
}

// giveBack ends a job here, and has it released. The caller holds mu.
func (q *Queue) giveBack(j *Job, why error) {
	if !j.ended() {
		j.lose(why)
		q.unwanted = append(q.unwanted, j.position)
	}
}

// Close sends the verdicts already given, releases all other jobs, and leaves the
// group. To let jobs be finished first, end the context of Take and wait for the
// goroutines that work on them. Close waits at most five seconds for the server,
// and is safe to repeat.
func (q *Queue) Close() error { return q.close() }

func (q *Queue) shutDown(w *queueWorker) error {
	defer q.cancel(ErrClosed)
	overdue := time.AfterFunc(closeTimeout, func() { q.cancel(errCloseOverdue) })
	defer overdue.Stop()
	q.stopTaking(ErrClosed)
	q.wakeWorker.raise()
	q.loops.Wait()
	return errors.Join(w.closeErr, q.leave())
}
