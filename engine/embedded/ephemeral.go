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

var errDiscarded = errors.New("the server is being reset")

// Discard says that the data is about to be thrown away. It comes before the sessions are
// closed. From then on clients are told no offset, since none would hold afterwards.
func (e *Engine) Discard() {
	e.BeginClose()
	e.discarded.Store(true)
}

// dismissReaders is for a long poll whose session has closed, and reports whether it has an
// answer. A client that fetches by name cannot tell a topic from the next of that name, and
// would go on in it from its old position. Out of range, it starts over by its own policy.
func (c *call) dismissReaders(req *kmsg.FetchRequest, partitions []*fetchPartition) bool {
	if !c.discarded.Load() || api.ByID(req) {
		return false
	}
	for _, p := range partitions {
		if p.err == nil && p.offset > 0 {
			p.err = kerr.OffsetOutOfRange
		}
	}
	return true
}
