package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// untilSettling returns the time until a verdict or a renewal is due. The caller holds mu.
func (q *Queue) untilSettling(now time.Time) time.Duration {
	if len(q.unwanted) > 0 {
		return 0
	}
	wait := time.Hour
	for _, j := range q.held {
		switch {
		case j.action != 0:
			return 0
		case !j.renewAt.IsZero():
			wait = min(wait, max(j.renewAt.Sub(now), 0))
		}
	}
	return wait
}

// settle sends the verdicts and renewals that are due, and reports whether there were any.
func (w *queueWorker) settle() bool {
	if w.conn == nil || time.Now().Before(w.settleAt) {
		return false
	}
	verdicts, jobs := w.dueVerdicts()
	if len(verdicts) == 0 {
		return false
	}
	resp, err := exchange[*nativewire.JobsSettled](w.ctx, w.conn, &nativewire.SettleJobs{Group: w.config.Group, MemberID: w.memberID, Verdicts: verdicts})
	if err == nil && len(resp.Errors) != len(verdicts) {
		err = fmt.Errorf("the server answered for %d of %d jobs", len(resp.Errors), len(verdicts))
	}
	if quota, ok := errors.AsType[*throttled](err); ok {
		w.client.config.noteRetry(RetryEvent{Request: "SettleJobs", Wait: quota.wait(), Err: err})
		w.settleAt = time.Now().Add(quota.wait())
		w.putBack(verdicts, jobs)
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && w.ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	for i, j := range jobs {
		result := err
		if err == nil && resp.Errors[i].Valid {
			result = serverError(resp.Errors[i].Value)
		}
		switch {
		case j == nil:
			if w.open.Err() != nil && result != nil && !errors.Is(result, ErrLockLost) {
				w.closeErr = result
			}
		case verdicts[i].Action != nativewire.Renew:
			j.end(result)
		case result == nil && !j.ended():
			j.lockFor(fromMillis(resp.LockMs))
		case errors.Is(result, ErrLockLost):
			j.end(result)
		case errors.Is(result, ErrUnsupported):
			j.renewAt = time.Time{}
		default:
			j.renewAt = time.Now().Add(lookAgain)
		}
	}
	return true
}

// dueVerdicts returns verdicts with their jobs, which are nil for the unwanted ones.
func (w *queueWorker) dueVerdicts() (verdicts []nativewire.Verdict, jobs []*Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.unwanted) > 0 && len(verdicts) < nativewire.MaxJobs {
		verdicts, jobs = append(verdicts, nativewire.Verdict{Job: w.unwanted[0], Action: nativewire.Release}), append(jobs, nil)
		w.unwanted = w.unwanted[1:]
	}
	now := time.Now()
	for _, j := range w.held {
		if len(verdicts) == nativewire.MaxJobs {
			break
		}
		action := j.action
		j.settling = action != 0
		if action == 0 && !j.renewAt.IsZero() && !j.renewAt.After(now) {
			action = nativewire.Renew
		}
		if action != 0 {
			verdicts, jobs = append(verdicts, nativewire.Verdict{Job: j.position, Action: action}), append(jobs, j)
		}
	}
	return verdicts, jobs
}

// putBack follows a request that was not executed.
func (w *queueWorker) putBack(verdicts []nativewire.Verdict, jobs []*Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, j := range jobs {
		if j == nil {
			w.unwanted = append(w.unwanted, verdicts[i].Job)
		}
	}
}
