package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/client"
)

const (
	// patience is how long a wait goes unmentioned.
	patience = 2 * time.Second
	// reminderInterval is how often a wait that goes on is mentioned again.
	reminderInterval = 30 * time.Second
)

// waiting tells a person what consume waits for, since the SDK retries in silence.
type waiting struct {
	mu sync.Mutex
	// firstRetry and lastRetry span the latest run of retries.
	firstRetry, lastRetry time.Time
	said                  time.Time
}

func (w *waiting) hooks() client.Hooks {
	return client.Hooks{OnRetry: func(e client.RetryEvent) { w.retried(e.Err) }}
}

func (w *waiting) retried(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if now.Sub(w.lastRetry) > reminderInterval {
		w.firstRetry = now
	}
	w.lastRetry = now
	if now.Sub(w.firstRetry) >= patience {
		w.say(describeWait(cause))
	}
}

func describeWait(cause error) string {
	refusal, ok := errors.AsType[*client.Error](cause)
	if ok && (strings.Contains(refusal.Detail, kerr.KafkaStorageError.Message) || strings.HasSuffix(refusal.Detail, "at hand")) {
		return fmt.Sprintf("%s (%s)", cannotRead, refusal.Detail)
	}
	return cause.Error()
}

// say needs mu.
func (w *waiting) say(reason string) {
	if time.Since(w.said) >= reminderInterval {
		w.said = time.Now()
		fmt.Fprintln(os.Stderr, "sluice: waiting for records:", printable(reason))
	}
}

// next is NextBatch. If records are due, it also mentions a read that takes long
// without failing, as one does whose bucket hangs.
func (w *waiting) next(ctx context.Context, consumer *client.Consumer, limit int, due bool) ([]client.Record, error) {
	if due {
		slow := time.AfterFunc(2*patience, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.say("the server has not answered yet; if they are old, its bucket may be slow or unreachable")
		})
		defer slow.Stop()
	}
	return consumer.NextBatch(ctx, limit)
}
