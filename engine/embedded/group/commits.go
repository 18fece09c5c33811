package group

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine/embedded/ledger"
)

// commits tracks what is on its way to the ledger, and the replies held for it.
type commits struct {
	// storing is the membership commit in flight, if any, and stored what it covers.
	storing *gate
	stored  changes
	// unconfirmed has the groups that the ledger shows as changed by a commit that
	// failed, as it does when a sync fails. No reply tells of one until it has
	// been stored again.
	unconfirmed changes
	// queued stands for the membership commit that will follow.
	queued *gate
	// lastWrite is the newest commit of offsets, while it is in flight.
	lastWrite *gate
	// failedWrites counts the commits of offsets that were undone.
	failedWrites uint64
	// ready is sent once the lock is released.
	ready []*answer
}

// gate holds the answers that wait for one commit.
type gate struct{ answers []*answer }

// answer is a reply that may not be sent until all of its gates have opened.
type answer struct {
	reply
	gates  int
	failed bool
	// failedWrites is commits.failedWrites as of when the reply was decided.
	failedWrites uint64
}

func (g *gate) hold(a *answer) {
	g.answers = append(g.answers, a)
	a.gates++
}

// open lets a gate's answers go on. Those that rest on a failed commit lose
// their response.
func (c *commits) open(g *gate, err error) {
	for _, a := range g.answers {
		a.failed = a.failed || err != nil || a.scope.offsets && a.failedWrites != c.failedWrites
		a.gates--
		if a.gates > 0 {
			continue
		}
		if a.failed {
			a.resp = nil
		}
		c.ready = append(c.ready, a)
	}
}

// store commits what the machine has changed, and files its replies.
func (c *Coordinator) store(via ledger.CommitFunc) {
	c.storeHolders()
	writes, replies := c.machine.takeOutput()
	var own *gate
	if via != nil || len(writes) > 0 {
		if via == nil {
			via = c.ledger.Commit
		}
		own = c.storeOffsets(via, writes)
	}
	if slices.ContainsFunc(replies, func(r reply) bool { return r.scope.meets(c.unconfirmed) }) {
		for id := range c.unconfirmed {
			c.machine.touchID(id)
		}
		c.unconfirmed = nil
	}
	if c.queued == nil && len(c.machine.changed) > 0 {
		c.queued = new(gate)
	}
	for _, r := range replies {
		a := &answer{reply: r, failedWrites: c.failedWrites}
		if own != nil {
			own.hold(a)
		} else if r.scope.offsets && c.lastWrite != nil {
			c.lastWrite.hold(a)
		}
		// A queued change is built on the one in flight and fails with it.
		if r.scope.meets(c.machine.changed) {
			c.queued.hold(a)
		} else if r.scope.meets(c.stored) {
			c.storing.hold(a)
		}
		if a.gates == 0 {
			c.ready = append(c.ready, a)
		}
	}
	if c.storing == nil && c.queued != nil {
		c.storing, c.queued = c.queued, nil
		c.stored = c.machine.takeChanges()
		records := c.machine.membershipRecords(c.stored)
		c.ledger.Commit(c.display.withMembership(slices.Clone(records), c.stored), func(err error) { c.membershipStored(records, err) })
	}
}

func (c *Coordinator) storeOffsets(via ledger.CommitFunc, writes []*write) *gate {
	g := new(gate)
	if len(writes) > 0 {
		c.lastWrite = g
	}
	via(c.display.withOffsets(offsetRecords(writes), writes), func(err error) {
		c.step(nil, func(s *machine) {
			if c.lastWrite == g {
				c.lastWrite = nil
			}
			if err != nil && len(writes) > 0 {
				c.failedWrites++
			}
			s.finishWrites(writes, err == nil)
			c.open(g, err)
		})
	})
	return g
}

func (c *Coordinator) membershipStored(records []ledger.Record, err error) {
	c.step(nil, func(s *machine) {
		c.open(c.storing, err)
		lost := c.stored
		c.storing, c.stored = nil, nil
		c.idle.Broadcast()
		if err == nil {
			return
		}
		if c.queued != nil {
			c.open(c.queued, err)
			c.queued = nil
		}
		if holds(c.ledger.Scan(membershipPrefix), records) {
			for id, members := range lost {
				put(&c.unconfirmed, id, members)
			}
		}
		maps.Copy(lost, s.takeChanges())
		c.log.Warn("group membership could not be stored and was rolled back", "groups", len(lost), "error", err)
		if err := s.reload(lost, c.ledger.Scan(membershipPrefix)); err != nil {
			panic(fmt.Errorf("group records that were readable no longer are: %w", err))
		}
		c.display.rememberAll(lost)
	})
}

// holds reports whether a table is as the records would have left it.
func holds(table iter.Seq2[string, []byte], records []ledger.Record) bool {
	entries := maps.Collect(table)
	return !slices.ContainsFunc(records, func(r ledger.Record) bool { return !bytes.Equal(entries[r.Key], r.Value) })
}
