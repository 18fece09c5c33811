package group

import (
	"maps"
	"slices"
	"time"
)

// progress is how far a member has come toward its target. The values are stored.
type progress int8

const (
	// reconciled holds all of the target of the member's epoch.
	reconciled progress = iota
	// unrevoked must give up partitions before it may take the next epoch.
	unrevoked
	// unreleased has the epoch, but others still hold part of its target.
	unreleased
)

// report is what a member says that it owns. A heartbeat may leave that out,
// which means that nothing changed.
type report struct {
	given bool
	owned []partition
}

// mayOwn reports whether the member may still be using any of the partitions.
func (r report) mayOwn(partitions map[partition]int32) bool {
	return !r.given || slices.ContainsFunc(r.owned, func(p partition) bool { return has(partitions, p) })
}

// within reports whether the member is known to own nothing but the partitions.
func (r report) within(partitions map[partition]int32) bool {
	return r.given && !slices.ContainsFunc(r.owned, func(p partition) bool { return !has(partitions, p) })
}

func has(partitions map[partition]int32, p partition) bool {
	_, ok := partitions[p]
	return ok
}

func (g *group) isReconciled(m *member) bool {
	return m.progress == reconciled && m.epoch == g.targetEpoch
}

func (g *group) claim(m *member) {
	for _, held := range []map[partition]int32{m.assigned, m.revoking} {
		for p := range held {
			put(&g.owners, p, m)
		}
	}
}

func (g *group) disclaim(m *member) {
	for _, held := range []map[partition]int32{m.assigned, m.revoking} {
		for p := range held {
			delete(g.owners, p)
		}
	}
}

// holding is the part of a member that reconciling changes.
type holding struct {
	epoch              int32
	progress           progress
	assigned, revoking map[partition]int32
}

// reconcile moves a member as far toward its target as is safe: a partition is
// never given to one member while another may be using it.
func (s *machine) reconcile(g *group, m *member, r report, resubscribed bool) {
	blocked := m.progress == unrevoked && r.mayOwn(m.revoking)
	switch {
	case !blocked && !g.isReconciled(m):
		s.hold(g, m, s.nextHolding(g, m, r))
	case resubscribed:
		s.dropUnsubscribed(g, m, r)
	}
}

func (s *machine) subscribedIDs(m *member) map[[16]byte]bool {
	ids := map[[16]byte]bool{}
	for name := range m.subscribed() {
		if t, ok := s.topics.ByName(name); ok {
			ids[t.ID] = true
		}
	}
	return ids
}

func (s *machine) nextHolding(g *group, m *member, r report) holding {
	// The target may be older than the subscription.
	subscribed := s.subscribedIDs(m)
	kept, surplus := map[partition]int32{}, maps.Clone(m.assigned)
	var missing []partition
	for _, p := range m.target {
		switch {
		case !subscribed[p.Topic]:
		case has(m.assigned, p):
			kept[p] = m.assigned[p]
			delete(surplus, p)
		default:
			missing = append(missing, p)
		}
	}
	if len(surplus) > 0 && r.mayOwn(surplus) {
		return holding{m.epoch, unrevoked, kept, surplus}
	}
	next := holding{g.targetEpoch, reconciled, kept, nil}
	for _, p := range missing {
		if owner := g.owners[p]; owner != nil && owner != m {
			next.progress = unreleased
		} else {
			next.assigned[p] = g.targetEpoch
		}
	}
	return next
}

// dropUnsubscribed takes away the topics that a member no longer subscribes to,
// without waiting for a new target.
func (s *machine) dropUnsubscribed(g *group, m *member, r report) {
	subscribed := s.subscribedIDs(m)
	kept, revoking := maps.Clone(m.assigned), maps.Clone(m.revoking)
	for p, epoch := range m.assigned {
		if !subscribed[p.Topic] {
			delete(kept, p)
			put(&revoking, p, epoch)
		}
	}
	switch {
	case len(kept) == len(m.assigned):
	case r.mayOwn(revoking):
		s.hold(g, m, holding{m.epoch, unrevoked, kept, revoking})
	default:
		s.hold(g, m, holding{m.epoch, m.progress, kept, m.revoking})
	}
}

// hold gives a member its next holding.
func (s *machine) hold(g *group, m *member, h holding) {
	if m.previousEpoch == m.epoch && m.epoch == h.epoch && m.progress == h.progress &&
		maps.Equal(m.assigned, h.assigned) && maps.Equal(m.revoking, h.revoking) {
		return
	}
	g.disclaim(m)
	m.previousEpoch, m.epoch, m.progress, m.assigned, m.revoking = m.epoch, h.epoch, h.progress, h.assigned, h.revoking
	g.claim(m)
	s.touch(g, m)
	s.timeRevocation(g, m)
}

// timeRevocation gives a KIP-848 member its rebalance timeout to revoke in.
func (s *machine) timeRevocation(g *group, m *member) {
	switch {
	case m.isClassic():
	case m.progress == unrevoked && m.epoch != awayEpoch:
		m.complyBy = s.after(g, m.rebalanceTimeout)
	default:
		m.complyBy = time.Time{}
	}
}
