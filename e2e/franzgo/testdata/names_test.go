package kgo

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
)

var (
	namesMu    sync.Mutex
	namesGiven = map[string]int{}
)

// randsha stands in for the suite's generator of topics, groups and transactional ids.
// A name depends only on the calls that led here and on how often they have, so two
// runs give a test the same names, in whatever order their tests are scheduled.
func randsha() string {
	var callers string
	for depth := 1; ; depth++ {
		_, file, line, found := runtime.Caller(depth)
		if !found {
			break
		}
		callers += fmt.Sprintln(file, line)
	}
	namesMu.Lock()
	defer namesMu.Unlock()
	namesGiven[callers]++
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, callers, namesGiven[callers])))
}
