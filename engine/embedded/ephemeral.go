package embedded

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/store"
)

// Lineage joins the engines that an ephemeral server runs one after another, each on new
// files or on those of a crash. Clients outlive them. So they are all one cluster, and each
// has a later leader epoch, by which a reader learns that its position may be gone.
// The zero value is ready for the first engine.
type Lineage struct {
	clusterID string
	// started counts the engines, which makes it the next one's epoch.
	started int32
}

// nextEpoch needs no clock, unlike raiseEpoch, since a lineage forgets no run.
func (l *Lineage) nextEpoch(s *store.Store) error {
	epochs := store.Epochs{Current: l.started}
	l.started++
	return s.Apply(context.Background(), &store.Change{Epochs: &epochs})
}

var errDiscarded = errors.New("the server has been reset")

// Discard says that the data is about to be thrown away. Every fetch, waiting or to come,
// then fails, or tells a reader that could not find out to start over.
func (e *Engine) Discard() {
	e.BeginClose()
	close(e.discarded)
}

func (e *Engine) isDiscarded() bool {
	select {
	case <-e.discarded:
		return true
	default:
		return false
	}
}

// dismissReaders reports whether a fetch from a discarded engine has anything to say. A
// reader that has no topic id or epoch to go by would read on in the next topic of that name
// from its old position. Out of range, it starts over by its own policy. The connection is
// left for its next request to end, since kafka-python drops a reply that arrives with the end.
func (c *call) dismissReaders(req *kmsg.FetchRequest, partitions []*fetchPartition) bool {
	if c.session.dismissed || api.ByID(req) {
		return false
	}
	for _, p := range partitions {
		if p.lastFetchedEpoch < 0 && p.offset > 0 {
			p.err, c.session.dismissed = kerr.OffsetOutOfRange, true
		}
	}
	return c.session.dismissed
}
