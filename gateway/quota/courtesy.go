package quota

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// bulkBytes is the size of batch from which an engine may do things differently.
const bulkBytes = 64 << 10

// Courtesy is a session that marks the large writes of a throttled tenant as
// unhurried. That tenant has to wait anyway, and others need not wait with it.
// If the slower way takes it under its quota, the marking stops by itself.
type Courtesy struct {
	engine.Session
	// Account returns the session's account under that client id.
	Account func(clientID string) *Account
}

// Submit implements engine.Session.
func (c *Courtesy) Submit(r *engine.Request) {
	if req, ok := r.Body.(*kmsg.ProduceRequest); ok && hasBulk(req) {
		r.LowPriority = c.Account(r.ClientID).latelyThrottled(Produce)
	}
	c.Session.Submit(r)
}

func hasBulk(req *kmsg.ProduceRequest) bool {
	for i := range req.Topics {
		for j := range req.Topics[i].Partitions {
			if len(req.Topics[i].Partitions[j].Records) >= bulkBytes {
				return true
			}
		}
	}
	return false
}

func (a *Account) latelyThrottled(k Kind) bool {
	if !a.Limits(k) {
		return false
	}
	b := a.buckets[k]
	b.mu.Lock()
	defer b.mu.Unlock()
	return min(time.Since(b.waitsUntil[Kafka]), time.Since(b.waitsUntil[Native])) < contendedFor
}
