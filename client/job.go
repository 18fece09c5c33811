package client

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// Job is a record that is locked for this worker. The lock is renewed until Finish,
// Release or Reject is called, so one of them must be. Any goroutine may do that.
type Job struct {
	Record
	// DeliveryCount is how often the group has given the job out, 1 the first time.
	DeliveryCount int

	queue    *Queue
	position nativewire.Position
	ctx      context.Context
	cancel   context.CancelCauseFunc

	// The queue's mu guards the rest.

	// takenAt is when the job came, or was handed out if it has been.
	takenAt time.Time
	// renewAt is zero if the group does not renew locks.
	renewAt time.Time
	expiry  *time.Timer
	// action is what the worker has decided, if anything.
	action nativewire.Action
	// settling says that action is on its way, and so that the server's answer ends the job.
	settling bool
	// result is final once ctx has ended.
	result error
}

// Context ends when the job is no longer this worker's. If that is because the lock
// was lost, its cause is ErrLockLost, and the work should stop.
func (j *Job) Context() context.Context { return j.ctx }

// Finish says that the job is done. If it returns nil, that is durable, and the
// job is not delivered again. After ErrLockLost it may be delivered again, or has been.
// After ErrUnavailable the outcome is unknown. The end of ctx stops only the wait,
// which another call takes up again.
func (j *Job) Finish(ctx context.Context) error { return j.settle(ctx, nativewire.Finish) }

// Release gives the job back, to be delivered again unless it has reached the
// group's delivery limit. Its errors are those of Finish.
func (j *Job) Release(ctx context.Context) error { return j.settle(ctx, nativewire.Release) }

// Reject says that the job can never be done. It is not delivered again, and goes to
// the group's dead-letter topic if there is one. Its errors are those of Finish.
func (j *Job) Reject(ctx context.Context) error { return j.settle(ctx, nativewire.Reject) }

func (j *Job) settle(ctx context.Context, action nativewire.Action) error {
	q := j.queue
	if q == nil {
		return invalid("the job did not come from Take")
	}
	q.mu.Lock()
	if j.action == 0 {
		j.action = action
	}
	decided := j.action
	q.mu.Unlock()
	if decided != action {
		return invalid("%v of %s, which has had its %v", action, j.describe(), decided)
	}
	q.wakeWorker.raise()
	select {
	case <-j.ctx.Done():
	case <-ctx.Done():
	}
	if j.ctx.Err() == nil {
		return context.Cause(ctx)
	}
	return j.result
}

func (j *Job) describe() string {
	return fmt.Sprintf("the job at offset %d of %s/%d", j.position.Offset, j.position.Topic, j.position.Partition)
}

// The methods below need the queue's mu.

// hold takes in a job that the server has locked for that long.
func (q *Queue) hold(p *nativewire.PartitionJobs, taken *nativewire.Job, lock time.Duration) *Job {
	r := &taken.Record
	j := &Job{
		Record: Record{
			TopicPartition: TopicPartition{p.Topic, p.Partition}, Offset: r.Offset, Timestamp: time.UnixMilli(r.Timestamp),
			Key: r.Key, Value: r.Value, Headers: r.Headers,
		},
		DeliveryCount: int(taken.DeliveryCount), queue: q, takenAt: time.Now(),
		position: nativewire.Position{Topic: p.Topic, TopicID: p.TopicID, Partition: p.Partition, Offset: r.Offset},
	}
	j.ctx, j.cancel = context.WithCancelCause(context.Background())
	// The server knows a job only by its offset, so the older delivery must not settle this one.
	if older := q.held[j.position]; older != nil {
		older.lose(errDeliveredAgain)
	}
	q.held[j.position] = j
	j.lockFor(lock)
	return j
}

// lockFor follows the taking or the renewal of the lock. The next renewal comes
// early enough for a slow one, or a second try.
func (j *Job) lockFor(lock time.Duration) {
	j.renewAt = time.Now().Add(lock / 3)
	if j.expiry != nil {
		j.expiry.Stop()
	}
	j.expiry = time.AfterFunc(lock, func() {
		j.queue.mu.Lock()
		defer j.queue.mu.Unlock()
		if !j.settling {
			j.lose(errLockExpired)
		}
	})
}

func (j *Job) lose(why error) { j.end(fmt.Errorf("%w: %s: %w", ErrLockLost, j.describe(), why)) }

func (j *Job) ended() bool { return j.ctx.Err() != nil }

func (j *Job) end(result error) {
	if j.ended() {
		return
	}
	delete(j.queue.held, j.position)
	j.expiry.Stop()
	j.result = result
	j.cancel(result)
}
