package group

// Monitors read groups from Kafka's offsets topic. Here that topic is only a view:
// each commit to the ledger carries the records that Kafka would have written for it,
// and nothing is ever loaded from them.

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/internal/offsetstopic"
	"github.com/sluice/sluice/kafkawire"
)

// storedAs is what the ledger holds of a group's membership. Share groups are not shown, and count as not stored.
type storedAs int8

const (
	notStored storedAs = iota
	storedClassic
	storedConsumer
)

func (g *group) storedAs() storedAs {
	switch {
	case g == nil || g.isBare() || g.isShare:
		return notStored
	case g.isConsumer:
		return storedConsumer
	}
	return storedClassic
}

// shownBatchBytes is where a batch ends. It is below the size that costs a sync of its own.
const shownBatchBytes = 64 << 10

// display turns changes into batches for the offsets topic. It is used under the coordinator's lock.
type display struct {
	encoder
	machine *machine
	// tenantCopy is Options.TenantCopy.
	tenantCopy func(group string) string
	// before tells which tombstones a group needs when it goes, or changes its protocol.
	before  map[string]storedAs
	backlog backlog

	// The open batch, whose keys and values lie in data.
	records []kafkawire.Record
	data    []byte
	batches []ledger.Record
}

// newDisplay returns nil, which shows nothing, without tenantCopy.
func newDisplay(s *machine, tenantCopy func(string) string, schedule func()) *display {
	if tenantCopy == nil {
		return nil
	}
	d := &display{machine: s, tenantCopy: tenantCopy, before: map[string]storedAs{}, backlog: backlog{schedule: schedule}}
	d.topics, d.put = s.topics, d.add
	for id := range s.groups {
		d.remember(id)
	}
	return d
}

func (d *display) remember(id string) {
	if now := d.machine.groups[id].storedAs(); now == notStored {
		delete(d.before, id)
	} else {
		d.before[id] = now
	}
}

// rememberAll is for groups that were rolled back.
func (d *display) rememberAll(groups changes) {
	if d == nil {
		return
	}
	for id := range groups {
		d.remember(id)
	}
}

func (d *display) add(key, value []byte) {
	start := len(d.data)
	d.data = append(append(d.data, key...), value...)
	r := kafkawire.Record{Timestamp: d.machine.now.UnixMilli(), Key: d.data[start : start+len(key)]}
	if value != nil {
		r.Value = d.data[start+len(key):]
	}
	d.records = append(d.records, r)
	if len(d.data) >= shownBatchBytes {
		d.endBatch()
	}
}

func (d *display) endBatch() {
	if len(d.records) == 0 {
		return
	}
	batch := kafkawire.BuildBatch(nil, kafkawire.NoProducer, d.records...)
	d.batches = append(d.batches, ledger.Shown{Tenant: d.tenant, Group: d.group, Batch: batch}.Record())
	d.records, d.data = d.records[:0], d.data[:0]
}

// show encodes something of a group for the topic, and again for its tenant's if that is kept.
func (d *display) show(group string, encode func()) {
	d.group, d.tenant = group, ""
	encode()
	d.endBatch()
	d.tenant = d.tenantCopy(group)
	if d.tenant != "" {
		encode()
		d.endBatch()
	}
}

// after returns records, and behind them the batches made since the last call.
func (d *display) after(records []ledger.Record) []ledger.Record {
	records = append(records, d.batches...)
	clear(d.batches)
	d.batches = d.batches[:0]
	return records
}

// withOffsets adds what shows the writes. An offset in a transaction is shown when
// that commits, so even readers that ignore markers never see an aborted one.
func (d *display) withOffsets(records []ledger.Record, writes []*write) []ledger.Record {
	if d == nil {
		return records
	}
	for len(writes) > 0 {
		id, n := writes[0].key.group, 1
		for n < len(writes) && writes[n].key.group == id {
			n++
		}
		later := d.backlog.putsOff(d.machine.now, writes[:n])
		d.show(id, func() {
			for _, w := range writes[:n] {
				if w.key.producer == noProducer && (w.after == nil || !later) {
					d.offset(w.key.partition, w.after)
				}
			}
			// A group that had only offsets has gone with them, and no change of membership will say so.
			if d.machine.groups[id] == nil && d.before[id] == notStored {
				d.tombstone(offsetstopic.ClassicGroup)
			}
		})
		writes = writes[n:]
	}
	return d.after(records)
}

// withMembership adds what shows the changed groups.
func (d *display) withMembership(records []ledger.Record, changed changes) []ledger.Record {
	if d == nil {
		return records
	}
	for _, id := range slices.Sorted(maps.Keys(changed)) {
		d.show(id, func() { d.membership(d.machine.groups[id], d.before[id], changed[id]) })
		d.remember(id)
	}
	return d.after(records)
}

func (d *display) membership(g *group, before storedAs, changed map[string]struct{}) {
	now := g.storedAs()
	if g != nil && now != before {
		changed = maps.Clone(changed)
		for id := range g.members {
			changed[id] = struct{}{}
		}
	}
	members := slices.Sorted(maps.Keys(changed))
	switch {
	case before == storedClassic && now != before:
		d.tombstone(offsetstopic.ClassicGroup)
	case before == storedConsumer && now != before:
		d.consumerGroup(nil, members)
	}
	switch {
	case now == storedConsumer:
		d.consumerGroup(g, members)
	case now == storedClassic && !g.isRebalancing():
		d.classicGroup(g)
	}
}

// isRebalancing is when Kafka leaves a classic group's record as it was.
func (g *group) isRebalancing() bool { return g.state == preparing || g.state == completing }
