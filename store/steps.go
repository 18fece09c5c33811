package store

import (
	"runtime"
	"sync"
)

// stepItems is how many items a long job handles before it lets go of a lock.
const stepItems = 256

// inSteps is for a job that grows with the state, and holds a lock that the
// committer needs. The job calls the result after each item, which now and then
// gives the lock up for a moment. What the lock guards may then have changed.
func inSteps(mu sync.Locker) func() {
	items := 0
	return func() {
		items++
		if items%stepItems == 0 {
			mu.Unlock()
			runtime.Gosched()
			mu.Lock()
		}
	}
}
