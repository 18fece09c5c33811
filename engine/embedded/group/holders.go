package group

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/internal/limit"
)

// holderPrefix and a group's id make the key of the ledger's entry that says who holds it.
const holderPrefix = "holder/group/"

// holders counts each group, with all its members and offsets, against the first user
// who asked for room in it.
type holders struct {
	// asking is the sender of the request that is being decided.
	asking        limit.Holder
	groups, bytes limit.Shares
	// changed has the groups whose holders are yet to be stored.
	changed map[string]limit.Holder
}

// use changes the memory that a group is counted with.
func (s *machine) use(g *group, bytes int64) {
	s.used += bytes
	g.used += bytes
	s.holders.bytes.Add(g.holder, bytes)
}

// setHolder moves a group from one holder's shares to another's. Either may be nobody.
func (s *machine) setHolder(g *group, holder limit.Holder) {
	if holder == g.holder {
		return
	}
	s.holders.groups.Add(g.holder, -1)
	s.holders.bytes.Add(g.holder, -g.used)
	g.holder = holder
	s.holders.groups.Add(g.holder, +1)
	s.holders.bytes.Add(g.holder, g.used)
	put(&s.holders.changed, g.id, holder)
}

// holderOf returns who a group's growth counts against. One that has no holder gets the asker.
func (s *machine) holderOf(groupID string) limit.Holder {
	g := s.groups[groupID]
	if g == nil || s.holders.asking.IsNobody() {
		return s.holders.asking
	}
	if g.holder.IsNobody() {
		s.setHolder(g, s.holders.asking)
	}
	return g.holder
}

func shareProblem(err error) *engine.CodedError {
	if err == nil {
		return nil
	}
	return engine.Errorf(kerr.PolicyViolation, "%v", err)
}

// takeHolderRecords returns the changes of holders since the last call.
func (s *machine) takeHolderRecords() (records []ledger.Record) {
	for _, id := range slices.Sorted(maps.Keys(s.holders.changed)) {
		record := ledger.Record{Key: holderPrefix + id}
		if holder := s.holders.changed[id]; !holder.IsNobody() {
			record.Value = holder.Encode()
		}
		records = append(records, record)
	}
	s.holders.changed = nil
	return records
}

// storeHolders needs no reply to wait for it. If it fails, a restart finds a group
// without a holder, or a holder without a group, and both are put right then.
func (c *Coordinator) storeHolders() {
	if len(c.machine.holders.changed) > 0 {
		c.ledger.Commit(c.machine.takeHolderRecords(), func(error) {})
	}
}

// loadHolders follows load.
func (s *machine) loadHolders(l ledger.Ledger) {
	gone := map[string]limit.Holder{}
	for key, value := range l.Scan(holderPrefix) {
		id := strings.TrimPrefix(key, holderPrefix)
		if g := s.groups[id]; g != nil {
			s.setHolder(g, limit.DecodeHolder(value))
		} else {
			gone[id] = limit.Holder{}
		}
	}
	s.holders.changed = gone
}

// Holder returns who a group counts against, which is nobody if it does not exist.
func (c *Coordinator) Holder(groupID string) limit.Holder {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.machine.groups[groupID]; g != nil {
		return g.holder
	}
	return limit.Holder{}
}
