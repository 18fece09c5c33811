package statefile

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// lookupGate holds back a producer's first lookup of topics until the gate is closed, so that one
// lookup covers them all. The client would look up the first topic at once, and the others only
// metadataWait later, which is much of a reset's time. Its logger is all that it calls beforehand.
type lookupGate chan struct{}

func (lookupGate) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (g lookupGate) Log(_ kgo.LogLevel, message string, _ ...any) {
	if message != "immediate metadata update triggered" {
		return
	}
	select {
	case <-g:
	case <-time.After(metadataWait):
	}
}
