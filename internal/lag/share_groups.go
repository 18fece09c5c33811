package lag

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// typeOf takes every group of a cluster that is too old to say for a classic one.
func typeOf(g kadm.ListedGroup) string { return cmp.Or(strings.ToLower(g.GroupType), Classic) }

// IsShareGroup reports whether there is a share group of that name which the user may see.
// It asks for a listing, which any cluster answers, whether or not it has share groups.
func IsShareGroup(ctx context.Context, admin *kadm.Client, name string) (bool, error) {
	listed, err := admin.ListGroupsByType(ctx, []string{Share})
	if isTotalFailure(err) {
		return false, err
	}
	return typeOf(listed[name]) == Share, nil
}

// shareLag returns how many of a partition's records a share group has not finished. Only the
// server knows which it has finished past the start offset. Kafka 4.1 does not say, and there
// they all count. It is -1 until the group has a start offset.
func (t Topic) shareLag(o kadm.ShareOffset) int64 {
	switch {
	case o.Err != nil || o.StartOffset < 0:
		return -1
	case o.Lag >= 0:
		return o.Lag
	case o.Partition < 0 || int(o.Partition) >= len(t.Partitions):
		return -1
	}
	return t.Partitions[o.Partition].Lag(o.StartOffset)
}

func ofShareGroup(ctx context.Context, admin *kadm.Client, name string) (*Details, error) {
	described, describeErr := admin.DescribeShareGroups(ctx, name)
	offsets, offsetsErr := admin.DescribeShareGroupOffsets(ctx, name)
	if err := cmp.Or(describeErr, described.Error(), offsetsErr, offsets.Error()); err != nil {
		return nil, err
	}
	g, starts := &Group{ByTopic: map[string]int64{}}, offsets[name].Offsets
	g.takeShare(described[name])
	for topic := range starts {
		g.consume(topic)
	}
	l := listing{admin: admin, topics: map[string]Topic{}}
	if err := l.learnTopics(ctx, map[string]*Group{name: g}); err != nil {
		return nil, err
	}
	d := &Details{State: g.State, IsShare: true, Members: g.Members}
	for _, o := range starts.Sorted() {
		t := l.topics[o.Topic]
		p := Progress{Topic: o.Topic, Partition: o.Partition, Committed: o.StartOffset, End: -1, Lag: t.shareLag(o)}
		if int(o.Partition) < len(t.Partitions) && t.Partitions[o.Partition].Err == nil {
			p.End = t.Partitions[o.Partition].End
		}
		for i, m := range described[name].Members {
			if m.Assignment.Lookup(o.Topic, o.Partition) {
				p.Members = append(p.Members, g.Members[i])
			}
		}
		d.Partitions = append(d.Partitions, p)
	}
	return d, nil
}

func (g *Group) takeShare(d kadm.DescribedShareGroup) {
	g.State = d.GroupState
	for _, m := range d.Members {
		g.Members = append(g.Members, Member{m.MemberID, m.ClientID, m.ClientHost})
		g.consume(m.SubscribedTopicNames...)
	}
}

// measureShareGroups is measureConsumerGroups for share groups.
func (l *listing) measureShareGroups(ctx context.Context, names []string) (map[string]*Group, error) {
	groups, starts := map[string]*Group{}, map[string]kadm.ShareOffsets{}
	err := skipDenied(names, func(names []string) error {
		described, err := l.admin.DescribeShareGroups(ctx, names...)
		if isTotalFailure(err) {
			return err
		}
		offsets, err := l.admin.DescribeShareGroupOffsets(ctx, names...)
		if isTotalFailure(err) {
			return err
		}
		for _, name := range names {
			d, answered := described[name]
			if errors.Is(d.Err, kerr.GroupIDNotFound) {
				continue
			}
			g := l.newGroup(name)
			if answered && d.Err == nil {
				g.takeShare(d)
			}
			groups[name], starts[name] = g, offsets[name].Offsets
			for topic := range starts[name] {
				g.consume(topic)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := l.learnTopics(ctx, groups); err != nil {
		return nil, err
	}
	for name, g := range groups {
		if !l.maySeeTopics(g) {
			delete(groups, name)
			continue
		}
		if starts[name] == nil {
			clear(g.ByTopic) // Without its offsets, the group would seem to have no lag.
		}
		starts[name].Each(func(o kadm.ShareOffset) { g.ByTopic[o.Topic] += max(l.topics[o.Topic].shareLag(o), 0) })
	}
	return groups, nil
}
