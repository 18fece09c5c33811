// Package lane keeps work in order when some of it can run on the caller's
// event loop and some of it must not.
package lane

import "sync"

// Lane runs jobs one after another, on a goroutine that exists only while
// there are jobs. The zero value is ready to use.
type Lane struct {
	mu      sync.Mutex
	jobs    []func()
	running bool
}

// Idle reports whether every job has returned. A caller that is the lane's
// only source of jobs may then do quick work itself without overtaking any.
func (l *Lane) Idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.running
}

// Go queues job behind the earlier ones. The caller bounds how many wait.
func (l *Lane) Go(job func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs = append(l.jobs, job)
	if !l.running {
		l.running = true
		go l.drain()
	}
}

func (l *Lane) drain() {
	for {
		l.mu.Lock()
		jobs := l.jobs
		l.jobs, l.running = nil, len(jobs) > 0
		l.mu.Unlock()
		if len(jobs) == 0 {
			return
		}
		for i, job := range jobs {
			jobs[i] = nil
			job()
		}
	}
}
