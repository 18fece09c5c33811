package client

import (
	"errors"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// A verdict has to wait for the TakeJobs before it. So that waits at most an eighth
// of the time for which the newest job has been worked on, within these bounds.
const (
	shortestTake = 2 * time.Millisecond
	longestTake  = 500 * time.Millisecond
	takeFraction = 8
)

// take asks for a job for each waiting Take, and reports whether there were any to ask for.
func (w *queueWorker) take() bool {
	now := time.Now()
	if now.Before(w.takeAt) || now.Before(w.settleAt) {
		return false
	}
	req := w.planTake(now)
	if req == nil {
		return false
	}
	if w.conn == nil {
		var err error
		w.conn, err = w.link.get(w.open)
		if err != nil {
			w.failed(err)
		}
		return true // Connecting takes time, so the plan is made again.
	}
	resp, err := exchange[*nativewire.JobsTaken](w.ctx, w.conn, req)
	if err == nil {
		w.noteTaken(resp)
		err = w.takeIn(resp)
	}
	if err != nil {
		w.failed(err)
		return true
	}
	w.pause, w.failingSince = backoff{}, time.Time{}
	return true
}

func (w *queueWorker) planTake(now time.Time) *nativewire.TakeJobs {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A job that is about to be released could come back, and be released by mistake.
	if len(w.assigned) == 0 || len(w.unwanted) > 0 {
		return nil
	}
	// The wait ends with the first deadline, so that no job comes for a Take that has timed out.
	wait, wanted := min(longestTake, w.untilSettling(now)), 0
	for _, t := range w.takers {
		switch {
		case t.deadline.IsZero():
			wanted++
		case t.deadline.After(now):
			wanted++
			wait = min(wait, t.deadline.Sub(now))
		}
	}
	if wanted == 0 {
		return nil
	}
	for _, j := range w.held {
		wait = min(wait, max(now.Sub(j.takenAt)/takeFraction, shortestTake))
	}
	return &nativewire.TakeJobs{
		Group: w.config.Group, MemberID: w.memberID, From: w.assigned,
		MaxJobs: uint32(min(wanted, nativewire.MaxJobs)), MaxWaitMs: millis(wait + time.Millisecond - 1),
	}
}

func (w *queueWorker) noteTaken(resp *nativewire.JobsTaken) {
	hook := w.client.config.Hooks.OnConsume
	if hook == nil {
		return
	}
	for _, p := range resp.Partitions {
		e := ConsumeEvent{TopicPartition: TopicPartition{p.Topic, p.Partition}, Records: len(p.Jobs), Lag: -1}
		for _, j := range p.Jobs {
			e.Bytes += payloadBytes(j.Record.Key, j.Record.Value, j.Record.Headers)
		}
		if e.Records > 0 {
			hook(e)
		}
	}
}

// takeIn holds and hands out what a TakeJobs brought. If that was nothing but failures, it returns one of them.
func (w *queueWorker) takeIn(resp *nativewire.JobsTaken) (failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.handOut()
	got, unavailable := 0, 0
	for i := range resp.Partitions {
		p := &resp.Partitions[i]
		for k := range p.Jobs {
			w.spare = append(w.spare, w.hold(p, &p.Jobs[k], fromMillis(resp.LockMs)))
		}
		got += len(p.Jobs)
		if !p.Error.Valid {
			continue
		}
		err := serverError(p.Error.Value)
		switch {
		case errors.Is(err, ErrUnavailable):
			unavailable++
			failure = err
		case errors.Is(err, ErrNotFound):
			failure = err
			w.wakeBeater.raise()
		case hasCode(err, nativewire.CodeInvalidRecord):
			w.failure = err // The server has passed over it, so there is no reason to pause.
		default:
			w.failure, failure = err, errReported
		}
	}
	if got > 0 {
		return nil
	}
	// A gateway that has lost its cluster fails every partition. Leaving it would cost the locks, if there were any.
	if unavailable > 0 && unavailable >= countPartitions(w.assigned) && len(w.held) == 0 {
		w.conn.close(failure)
	}
	return failure
}

// errReported stands for a failure that Take has been told of.
var errReported = errors.New("a partition failed")

func countPartitions(assigned []nativewire.Assignment) (n int) {
	for _, a := range assigned {
		n += len(a.Partitions)
	}
	return n
}

// failed puts off the next TakeJobs, and tells Take of a failure that will not pass by itself or has lasted too long.
func (w *queueWorker) failed(err error) {
	now, wait := time.Now(), w.pause.next(err)
	w.takeAt = now.Add(wait)
	if w.open.Err() != nil {
		return
	}
	w.client.config.noteRetry(RetryEvent{Request: "TakeJobs", Wait: wait, Err: err})
	switch {
	case isThrottled(err) || errors.Is(err, ErrNotFound) || errors.Is(err, errReported):
	case !errors.Is(err, ErrUnavailable):
		w.report(err)
	case w.failingSince.IsZero():
		w.failingSince = now
	case now.Sub(w.failingSince) > w.client.config.RetryFor:
		w.failingSince = now
		w.report(err)
	}
}
