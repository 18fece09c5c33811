package engine

import "time"

// Millis reads one of the protocol's spans of time.
func Millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }
