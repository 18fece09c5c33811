package store

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// Retention logs at most this many topics by name, this often.
	loggedTopics      = 10
	retentionLogPause = 10 * time.Second
)

// expiry is what retention deletes from one log, or from several.
type expiry struct {
	segments, bytes int64
	byAge, bySize   bool
}

func (x *expiry) add(more expiry) {
	x.segments += more.segments
	x.bytes += more.bytes
	x.byAge = x.byAge || more.byAge
	x.bySize = x.bySize || more.bySize
}

func (x *expiry) setting() string {
	switch {
	case x.byAge && x.bySize:
		return "retention.ms,retention.bytes"
	case x.bySize:
		return "retention.bytes"
	}
	return "retention.ms"
}

// retentionLog gathers deletions by topic until they may be logged.
type retentionLog struct {
	// logged belongs to the caller of writeIfDue.
	logged time.Time

	mu      sync.Mutex
	byTopic map[string]expiry
}

func (r *retentionLog) add(topic string, deleted expiry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byTopic == nil {
		r.byTopic = map[string]expiry{}
	}
	deleted.add(r.byTopic[topic])
	r.byTopic[topic] = deleted
}

func (r *retentionLog) writeIfDue(logger *slog.Logger, now time.Time) {
	if now.Sub(r.logged) < retentionLogPause {
		return
	}
	if r.write(logger) {
		r.logged = now
	}
}

// write reports whether there was anything to log.
func (r *retentionLog) write(logger *slog.Logger) bool {
	r.mu.Lock()
	byTopic := r.byTopic
	r.byTopic = nil
	r.mu.Unlock()
	var rest expiry
	for i, topic := range slices.Sorted(maps.Keys(byTopic)) {
		x := byTopic[topic]
		if i < loggedTopics {
			logger.Info("retention deleted records", "topic", topic, "segments", x.segments, "bytes", x.bytes, "by", x.setting())
		} else {
			rest.add(x)
		}
	}
	if others := len(byTopic) - loggedTopics; others > 0 {
		logger.Info("retention deleted records of other topics too", "topics", others, "segments", rest.segments, "bytes", rest.bytes)
	}
	return len(byTopic) > 0
}
