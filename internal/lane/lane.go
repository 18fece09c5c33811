// Package lane runs the work that is done for a client, so that a bug which one
// client meets costs only that client's request.
//
// [Do] runs a job now, [Go] on a goroutine of its own, and a [Lane] runs jobs in
// order, away from the event loop or committer that queues them. In each case a
// panic is logged as an error with its stack, and passed to a function that
// answers for the job.
package lane

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
)

// ErrPanic is in the error of a job that panicked.
var ErrPanic = errors.New("internal error")

// Do runs job. If that panics, it calls failed, which may be nil. The job may
// have got anywhere by then, even past giving its own answer. Do allocates nothing.
func Do(logger *slog.Logger, job func(), failed func(error)) {
	err := catch(logger, job)
	if err != nil && failed != nil {
		_ = catch(logger, func() { failed(err) }) // It has been logged, and nobody is left to tell.
	}
}

func catch(logger *slog.Logger, job func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Report(logger, value)
		}
	}()
	job()
	return nil
}

// Report logs a panic and returns it as an error. It is for the deferred function
// of a caller that must recover for itself. A nil logger means the default one.
func Report(logger *slog.Logger, value any) error {
	if logger == nil {
		logger = slog.Default()
	}
	logger.Error("panic while serving a request", "panic", value, "stack", string(debug.Stack()))
	return fmt.Errorf("%w: %v", ErrPanic, value)
}

// Go is Do on a new goroutine.
func Go(logger *slog.Logger, job func(), failed func(error)) { go Do(logger, job, failed) }

// Lane runs jobs one after another, on a goroutine that exists only while
// there are jobs. The zero value is ready to use.
type Lane struct {
	mu      sync.Mutex
	tasks   []task
	running bool
}

type task struct {
	logger *slog.Logger
	job    func()
	failed func(error)
}

// Idle reports whether every job has returned. A caller that is the lane's
// only source of jobs may then do quick work itself without overtaking any.
func (l *Lane) Idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.running
}

// Go is Do behind the earlier jobs. The caller bounds how many wait.
func (l *Lane) Go(logger *slog.Logger, job func(), failed func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks = append(l.tasks, task{logger, job, failed})
	if !l.running {
		l.running = true
		go l.drain()
	}
}

func (l *Lane) drain() {
	for {
		l.mu.Lock()
		tasks := l.tasks
		l.tasks, l.running = nil, len(tasks) > 0
		l.mu.Unlock()
		if len(tasks) == 0 {
			return
		}
		for i, t := range tasks {
			tasks[i] = task{}
			Do(t.logger, t.job, t.failed)
		}
	}
}
