package embedded

// An offsets topic can lack records, or hold stale ones: it may be newer than the groups,
// a full disk stores commits without their records, and a restore moves offsets. So it is
// compared with the groups before its first reader of a run, and after such a failure.
// A server whose groups nobody monitors never does that work.

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/internal/offsetstopic"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

// catchUpBytes is how much is read, or on its way to the disk, at a time.
const catchUpBytes = 1 << 20

// beforeReading brings t up to date if it is an offsets topic. If that fails, the reader gets what is there.
func (c *call) beforeReading(t *topic) {
	if t == nil || t == c.readyToRead || !strings.HasSuffix(t.Name, offsetsTopic) || c.session.peer.Own {
		return
	}
	c.readyToRead = t
	tenant, topics := strings.TrimSuffix(t.Name, offsetsTopic), &c.offsetsTopics
	// A member reaches only names with its tenant's prefix.
	isTenants := c.session.peer.Holder().Tenant != "" && strings.IndexByte(tenant, '.') == len(tenant)-1
	if tenant != "" && !isTenants {
		return
	}
	c.groups.AwaitShown(c.ctx)
	shape := topicShape{t.ID, len(t.Logs)}
	if upToDate, _ := topics.current.Load(shape); upToDate == true || c.Ready() != nil {
		return
	}
	select {
	case topics.turn <- struct{}{}:
		defer func() { <-topics.turn }()
	case <-c.ctx.Done():
		return
	}
	if upToDate, _ := topics.current.LoadOrStore(shape, false); upToDate == true {
		return
	}
	c.configureOffsetsTopic(t.Name)
	topics.kept.Store(tenant, t.ID)
	if err := c.catchUp(t, tenant); err != nil {
		c.opts.Logger.Debug("could not bring an offsets topic up to date", "topic", t.Name, "error", err)
		return
	}
	topics.current.CompareAndSwap(shape, false, true) // Unless a commit has failed meanwhile.
}

// shownGroup has a hash of the last value of each of a group's keys in one partition.
type shownGroup map[string]uint64

var valueSeed = maphash.MakeSeed()

func (g shownGroup) Has(key, value []byte) bool {
	hash, found := g[string(key)]
	delete(g, string(key))
	return found && (value == nil || hash == maphash.Bytes(valueSeed, value))
}

func (g shownGroup) Rest() (keys [][]byte) {
	for _, key := range slices.Sorted(maps.Keys(g)) {
		keys = append(keys, []byte(key))
	}
	return keys
}

// catchUp can run beside commits. One that it has not read only makes it repeat a record.
func (c *call) catchUp(t *topic, tenant string) error {
	groups := map[string]shownGroup{}
	for _, id := range c.groups.IDs(tenant) {
		groups[id] = nil
	}
	var strays []store.Append
	for partition, l := range t.Logs {
		found, err := c.readShown(l)
		if err != nil {
			return err
		}
		for id, keys := range found {
			if offsetstopic.Partition(id, len(t.Logs)) == int32(partition) {
				groups[tenant+id] = keys
				continue
			}
			for _, key := range keys.Rest() { // The topic has grown, and the group has moved.
				batch := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Key: key, Timestamp: time.Now().UnixMilli()})
				strays = append(strays, store.Append{Log: l, Batch: batch})
			}
		}
	}

	var commits sync.WaitGroup
	queued := 0
	submit := func(appends []store.Append) {
		if len(appends) == 0 {
			return
		}
		for _, a := range appends {
			queued += len(a.Batch)
		}
		commits.Add(1)
		c.store.Submit(&store.Change{Appends: appends, Done: func(err error) {
			c.noteShown(appends, err)
			commits.Done()
		}})
	}
	submit(strays)
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		c.groups.ShowMissing(tenant, id, groups[id], func(batches []ledger.Record) {
			_, appends := c.splitShown(batches)
			submit(appends)
		})
		if queued >= catchUpBytes {
			commits.Wait()
			queued = 0
		}
	}
	commits.Wait()
	return nil
}

// readShown returns what a partition holds, by group.
func (c *call) readShown(l *store.Log) (map[string]shownGroup, error) {
	groups := map[string]shownGroup{}
	note := func(r kafkawire.Record) bool {
		_, id, ok := offsetstopic.ParseKey(r.Key)
		switch {
		case !ok:
		case r.Value == nil:
			delete(groups[id], string(r.Key))
		case groups[id] == nil:
			groups[id] = shownGroup{string(r.Key): maphash.Bytes(valueSeed, r.Value)}
		default:
			groups[id][string(r.Key)] = maphash.Bytes(valueSeed, r.Value)
		}
		return true
	}
	bounds, err := l.Bounds()
	for offset := bounds.Start; err == nil && offset < bounds.End; {
		offset, err = scanFrom(l, offset, note)
	}
	return groups, err
}

// scanFrom shows visit the next run of a log's records, and returns where to go on.
func scanFrom(l *store.Log, offset int64, visit func(kafkawire.Record) bool) (int64, error) {
	slice, err := l.Read(store.Query{Offset: offset, MaxBytes: catchUpBytes, AtLeastOne: true})
	if err != nil || slice.Span == nil {
		return slice.End, err
	}
	defer slice.Span.Release()
	data, err := slice.Span.Bytes()
	if err != nil {
		return 0, err
	}
	return kafkawire.Visible(&kmsg.FetchResponseTopicPartition{RecordBatches: data}, offset, kafkawire.MaxWholeBytes, visit)
}
