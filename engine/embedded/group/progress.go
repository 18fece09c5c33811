package group

import (
	"maps"
	"slices"
)

// Progress is where a group stands in its topics.
type Progress struct {
	Group string
	// Subscribed lists the topics that its members consume, as far as that is known.
	Subscribed []string
	Commits    []Commit
}

// Commit is a committed offset.
type Commit struct {
	Topic     [16]byte
	Partition int32
	Offset    int64
}

// EachProgress yields the progress of every group but share groups, which is valid until the next is yielded.
// It takes the lock for one group at a time, and does not hold it while it yields.
func (c *Coordinator) EachProgress(yield func(*Progress) bool) {
	c.mu.Lock()
	groups := slices.AppendSeq(make([]*group, 0, len(c.machine.groups)), maps.Values(c.machine.groups))
	c.mu.Unlock()
	var p Progress
	for _, g := range groups {
		c.mu.Lock()
		isShare := g.isShare
		g.readProgress(&p)
		c.mu.Unlock()
		if !isShare && !yield(&p) {
			return
		}
	}
}

// ShareGroupSizes returns the number of members of each share group.
func (c *Coordinator) ShareGroupSizes() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	sizes := map[string]int{}
	for id, g := range c.machine.groups {
		if g.isShare {
			sizes[id] = len(g.members)
		}
	}
	return sizes
}

func (g *group) readProgress(p *Progress) {
	p.Group, p.Subscribed, p.Commits = g.id, p.Subscribed[:0], p.Commits[:0]
	for name := range g.subscribers {
		p.Subscribed = append(p.Subscribed, name)
	}
	for name := range g.subscription {
		p.Subscribed = append(p.Subscribed, name)
	}
	for at, o := range g.offsets {
		p.Commits = append(p.Commits, Commit{at.Topic, at.Index, o.offset})
	}
}
