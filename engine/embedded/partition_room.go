package embedded

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/store"
)

// partitionRoom hands out partitions to the topics of one request, under adminMu.
type partitionRoom struct {
	engine *Engine
	holder limit.Holder
	// free is what the limit leaves, and taken what the request has got of that so far.
	free, taken int
}

func (e *Engine) partitionRoomFor(holder limit.Holder) *partitionRoom {
	return &partitionRoom{engine: e, holder: holder, free: e.opts.MaxPartitions - e.catalog.partitionCount()}
}

func (r *partitionRoom) take(more int) error {
	e := r.engine
	if r.taken+more > r.free {
		e.limits.partitions.Refused("wanted", more)
		return engine.Errorf(kerr.PolicyViolation, "%d more partitions would pass this server's limit of %d (limits.max_partitions)", more, e.opts.MaxPartitions)
	}
	if err := e.topicHolders.shares.Check(e.limits.partitions, r.holder, int64(r.taken+more), int64(r.free)); err != nil {
		return engine.Errorf(kerr.PolicyViolation, "with %d more partitions, %v", more, err)
	}
	r.taken += more
	return nil
}

// put creates or grows the topics, which pass to the request's holder. If a topic that
// grew stayed its creator's, one user could use up the share of another.
func (r *partitionRoom) put(specs []store.TopicSpec) error {
	holders := &r.engine.topicHolders
	var records []store.Record
	for _, spec := range specs {
		records = append(records, holders.records(spec.Name, r.holder)...)
	}
	if err := r.engine.putTopics(records, specs...); err != nil {
		return err
	}
	for _, spec := range specs {
		holders.set(spec.Name, r.holder, spec.Partitions)
	}
	return nil
}
