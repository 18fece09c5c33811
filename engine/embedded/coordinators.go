package embedded

import (
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/group"
	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/engine/embedded/txn"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

func (e *Engine) openCoordinators() (err error) {
	view := coordinatorView{e}
	e.groups, err = group.Open(group.Options{Ledger: view, Topics: view, Config: e.opts.Groups, GroupConfig: e.configs.inForceForGroup, TenantCopy: e.tenantCopy, Logger: e.opts.Logger})
	if err != nil {
		return err
	}
	e.openOffsetsTopic()
	e.txns, err = txn.Open(txn.Options{
		Ledger: view, Partitions: view, Offsets: e.groups, Config: e.opts.Transactions, FirstProducerID: firstProducerID, Logger: e.opts.Logger,
	})
	return err
}

func (c *call) groupRequest() (kmsg.Response, error) {
	if kmsg.Key(c.Body.Key()) == kmsg.OffsetCommit { // The native protocol looks up no coordinator first.
		c.ensureOffsetsTopic()
	}
	client := group.Client{ID: c.ClientID, Holder: c.session.peer.Holder()}
	if remote := c.session.peer.Remote; remote.IsValid() {
		client.Host = "/" + remote.Addr().String()
	}
	if allows := c.Allows; allows != nil {
		client.MayDescribe = func(topic string) bool { return allows(kmsg.ACLOperationDescribe, topic) }
	}
	return c.groups.Handle(c.ctx, client, c.Body)
}

// An event loop commits only so many offsets itself, and only for a group with
// a name of the usual length, which is copied and hashed for each of them.
const (
	quickOffsets    = 128
	quickGroupBytes = 512
)

func isQuickCommit(req *kmsg.OffsetCommitRequest) bool {
	listed := len(req.Topics)
	for i := range req.Topics {
		listed += len(req.Topics[i].Partitions)
	}
	return listed <= quickOffsets && len(req.Group) <= quickGroupBytes
}

// tryCommit spares the usual OffsetCommit a goroutine, and reports false for any that could block.
func (s *session) tryCommit(r *engine.Request) bool {
	e, req := s.engine, r.Body.(*kmsg.OffsetCommitRequest)
	if !isQuickCommit(req) || e.catalog.named(offsetsTopic) == nil {
		return false
	}
	// Close does not cut this commit short, so it would keep a closed connection through a bucket's outage.
	if e.opts.Store.Bucket.Wait {
		return false
	}
	return e.groups.TryCommit(s.peer.Holder(), req, func(resp kmsg.Response) {
		resp.SetVersion(req.Version)
		// This is usually the coordinators' lane, which one client's reply must not bring down.
		lane.Do(e.opts.Logger, func() { r.Done(engine.Result{Response: resp}) }, r.Fail)
	})
}

func (c *call) transactionRequest() (kmsg.Response, error) {
	return c.txns.Handle(c.ctx, c.session.peer.Holder(), c.Body)
}

// submitForCoordinator submits a change whose Done takes a coordinator's lock.
func (e *Engine) submitForCoordinator(c *store.Change) {
	done := c.Done
	c.Records, c.Incidental = e.splitShown(c.Records)
	c.Done = func(err error) {
		e.noteShown(c.Incidental, err)
		e.callbacks.Go(e.opts.Logger, func() { done(err) }, crash)
	}
	e.store.Submit(c)
}

// crash ends the process. A coordinator that has applied part of a commit would
// give wrong answers to every client, and a restart rebuilds it from the store.
func crash(err error) { go panic(err) }

// coordinatorView is the engine as the coordinators' interfaces describe it.
type coordinatorView struct{ e *Engine }

func (v coordinatorView) Commit(records []ledger.Record, done func(error)) {
	v.e.submitForCoordinator(&store.Change{Records: records, Done: done})
}

func (v coordinatorView) Scan(prefix string) iter.Seq2[string, []byte] { return v.e.store.Scan(prefix) }

func groupTopic(t *topic) (group.Topic, bool) {
	if t == nil {
		return group.Topic{}, false
	}
	return group.Topic{Name: t.Name, ID: t.ID, Partitions: int32(len(t.Logs))}, true
}

func (v coordinatorView) ByName(name string) (group.Topic, bool) {
	return groupTopic(v.e.catalog.named(name))
}

func (v coordinatorView) ByID(id [16]byte) (group.Topic, bool) {
	return groupTopic(v.e.catalog.identified(id))
}

func (v coordinatorView) All() (topics []group.Topic) {
	for _, t := range v.e.catalog.all() {
		described, _ := groupTopic(t)
		topics = append(topics, described)
	}
	return topics
}

func (v coordinatorView) Exists(p txn.Partition) bool {
	_, err := v.e.catalog.named(p.Topic).log(p.Index)
	return err == nil
}

func (v coordinatorView) TopicName(id [16]byte) (string, bool) {
	t, ok := v.ByID(id)
	return t.Name, ok
}

func (v coordinatorView) CommitMarkers(m txn.Marker, partitions []txn.Partition, records []ledger.Record, done func(error)) {
	change, now := &store.Change{Records: records, Done: done}, time.Now().UnixMilli()
	for _, p := range partitions {
		if l, err := v.e.catalog.named(p.Topic).log(p.Index); err == nil {
			marker := kafkawire.BuildMarker(m.Producer.ID, m.Producer.Epoch, m.Commit, 0, now)
			change.Appends = append(change.Appends, store.Append{Log: l, Batch: marker, Holder: m.Holder})
		}
	}
	v.e.submitForCoordinator(change)
}
