package embedded

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/store"
)

// widePartitions is how many partitions of one request the store is given at a time.
// It writes a change whole, and other clients' changes wait for that.
const widePartitions = 512

// submitInPieces is for a Produce to very many partitions, outside a transaction.
// It blocks until every piece has been written, and one sync then covers them.
func (p *produceCall) submitInPieces() {
	s := p.engine.store
	for piece := range slices.Chunk(p.change.Appends, widePartitions) {
		s.MakeRoom()
		if err := s.Apply(context.Background(), &store.Change{Appends: piece, Buffered: true}); err != nil {
			for i := range piece {
				piece[i].Err = err
			}
		}
	}
	// The reply is as wide as the request, so the committer does not build it.
	s.Submit(&store.Change{Buffered: p.change.Buffered, Done: func(err error) {
		lane.Go(p.engine.opts.Logger, func() { p.finish(err) }, p.request.Fail)
	}})
}
