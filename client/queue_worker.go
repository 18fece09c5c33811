package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// spareTime is how long a job is kept for the next Take, when the one that asked for
// it has given up. Releasing it at once would use up one of its deliveries.
const spareTime = time.Second

// The reasons for which a lock is lost.
var (
	errLockExpired    = errors.New("it could not be renewed in time")
	errDeliveredAgain = errors.New("it has been delivered again")
	errConnectionLost = errors.New("the connection that held it has ended")
	errNotTaken       = errors.New("nobody took it")
	errCloseOverdue   = fmt.Errorf("%w: no answer within %v of Close", ErrUnavailable, closeTimeout)
)

// queueWorker takes and settles a queue's jobs. A member's locks belong to one
// connection, on which one request runs at a time, so it does both by turns.
type queueWorker struct {
	*Queue
	link *link
	// conn is where the held jobs were taken. It is nil if there is no such connection.
	conn *conn
	// takeAt and settleAt are the earliest times for those requests, after a failure or under a quota.
	takeAt, settleAt time.Time
	pause            backoff
	// failingSince is when the server last became unavailable, if it still is.
	failingSince time.Time
	// closeErr is why the jobs could not be released at the end.
	closeErr error
}

func (w *queueWorker) run() {
	defer w.loseAll(ErrClosed)
	for w.ctx.Err() == nil {
		if w.conn != nil && !w.conn.alive() {
			w.loseAll(errConnectionLost)
			w.conn = nil
		}
		closing := w.open.Err() != nil
		w.giveBackUnwanted(closing)
		settled := w.settle()
		if closing && w.holdsNothing() {
			return
		}
		took := !closing && w.take()
		if !settled && !took {
			w.sleep()
		}
	}
	w.closeErr = context.Cause(w.ctx)
}

func (w *queueWorker) loseAll(why error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range w.held {
		j.lose(why)
	}
	w.spare, w.unwanted = nil, nil
}

func (w *queueWorker) holdsNothing() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.held) == 0 && len(w.unwanted) == 0
}

// giveBackUnwanted lets go of the spare jobs that have waited long enough, and at the
// end of all that have no verdict.
func (w *queueWorker) giveBackUnwanted(closing bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if closing {
		for _, j := range w.held {
			if j.action == 0 {
				w.giveBack(j, ErrClosed)
			}
		}
		return
	}
	w.handOut()
	for _, j := range w.spare {
		if time.Since(j.takenAt) >= spareTime {
			w.giveBack(j, errNotTaken)
		}
	}
}

// sleep waits until there may be something to do.
func (w *queueWorker) sleep() {
	now := time.Now()
	wait := time.Hour
	for _, at := range []time.Time{w.takeAt, w.settleAt} {
		if at.After(now) {
			wait = min(wait, at.Sub(now))
		}
	}
	w.mu.Lock()
	if !w.settleAt.After(now) {
		wait = min(wait, w.untilSettling(now))
	}
	if len(w.spare) > 0 {
		wait = min(wait, spareTime/4)
	}
	w.mu.Unlock()

	var gone <-chan struct{}
	if w.conn != nil {
		gone = w.conn.gone
	}
	select {
	case <-w.wakeWorker:
	case <-gone:
	case <-time.After(wait):
	case <-w.ctx.Done():
	}
}
