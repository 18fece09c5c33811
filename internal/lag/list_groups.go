package lag

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Group sums up one group.
type Group struct {
	// Type is Classic, Consumer or Share.
	Name, Type, State string
	Members           []Member
	// ByTopic has the lag in each topic that the group consumes or has offsets in.
	ByTopic map[string]int64
}

// Member is a member of a group.
type Member struct{ ID, ClientID, Host string }

// Total returns the lag in all topics together.
func (g *Group) Total() (total int64) {
	for _, lag := range g.ByTopic {
		total += lag
	}
	return total
}

// EachGroup shows visit every group, in the order of their names, until it returns false.
// It leaves out each that the user may not describe, or that consumes a topic which
// the user may not.
//
// It asks about a few groups at a time, and about each topic once, when the first
// group needs it. So records that arrive during a long listing may not be counted.
func EachGroup(ctx context.Context, admin *kadm.Client, visit func(*Group) bool) error {
	listed, err := ListGroups(ctx, admin)
	if err != nil {
		return err
	}
	return EachListedGroup(ctx, admin, listed, visit)
}

// ListGroups returns the names and types that the cluster's brokers give, of those that answer.
func ListGroups(ctx context.Context, admin *kadm.Client) (kadm.ListedGroups, error) {
	listed, err := admin.ListGroupsByType(ctx, []string{Classic, Consumer, Share})
	if isTotalFailure(err) {
		return nil, err
	}
	return listed, nil
}

// EachListedGroup is EachGroup for some of those that ListGroups has returned.
func EachListedGroup(ctx context.Context, admin *kadm.Client, listed kadm.ListedGroups, visit func(*Group) bool) error {
	l := listing{admin: admin, listed: listed, topics: map[string]Topic{}}
	err := inPieces(listed.Groups(), groupsPerRequest, one, func(names []string) error { return l.visitGroups(ctx, names, visit) })
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

var errEnough = errors.New("the visitor wants no more groups")

func one(string) int { return 1 }

// isTotalFailure is false if some of a cluster's brokers have answered.
func isTotalFailure(err error) bool {
	shards, ok := errors.AsType[*kadm.ShardErrors](err)
	return err != nil && (!ok || shards.AllFailed)
}

// listing is one call of EachGroup.
type listing struct {
	admin  *kadm.Client
	listed kadm.ListedGroups
	// topics has those asked about so far, unless the user may not describe them.
	topics map[string]Topic
}

func (l *listing) visitGroups(ctx context.Context, names []string, visit func(*Group) bool) error {
	var consumerNames, shareNames []string
	for _, name := range names {
		if typeOf(l.listed[name]) == Share {
			shareNames = append(shareNames, name)
		} else {
			consumerNames = append(consumerNames, name)
		}
	}
	consumers, err := l.measureConsumerGroups(ctx, consumerNames)
	if err != nil {
		return err
	}
	shares, err := l.measureShareGroups(ctx, shareNames)
	if err != nil {
		return err
	}
	for _, name := range names {
		if g := cmp.Or(consumers[name], shares[name]); g != nil && !visit(g) {
			return errEnough
		}
	}
	return nil
}

func (l *listing) newGroup(name string) *Group {
	return &Group{Name: name, Type: typeOf(l.listed[name]), State: l.listed[name].State, ByTopic: map[string]int64{}}
}

// measureConsumerGroups returns those of the groups that the user may see, with their members and lag.
func (l *listing) measureConsumerGroups(ctx context.Context, names []string) (map[string]*Group, error) {
	groups, err := l.describe(ctx, names)
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	commits := l.admin.FetchManyOffsets(ctx, names...)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for name, g := range groups {
		for topic := range commits[name].Fetched {
			g.ByTopic[topic] = 0
		}
	}
	if err := l.learnTopics(ctx, groups); err != nil {
		return nil, err
	}
	for name, g := range groups {
		if denied(commits[name].Err) || !l.maySeeTopics(g) {
			delete(groups, name)
		} else {
			l.addUpLag(g, commits[name])
		}
	}
	return groups, nil
}

// describe returns the groups with their members, and a lag of 0 in the topics that those consume.
func (l *listing) describe(ctx context.Context, names []string) (map[string]*Group, error) {
	groups := make(map[string]*Group, len(names))
	var inUse []string
	for _, name := range names {
		groups[name] = l.newGroup(name)
		if groups[name].State != "Empty" {
			inUse = append(inUse, name)
		}
	}
	// DescribeGroups does not find the groups of KIP-848.
	var notClassic []string
	err := skipDenied(inUse, func(names []string) error {
		described, err := l.admin.DescribeGroups(ctx, names...)
		if isTotalFailure(err) {
			return err
		}
		for _, d := range described {
			if errors.Is(d.Err, kerr.GroupIDNotFound) {
				notClassic = append(notClassic, d.Group)
			} else if g := groups[d.Group]; g != nil {
				g.takeClassic(d)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return groups, skipDenied(notClassic, func(names []string) error {
		described, err := l.admin.DescribeConsumerGroups(ctx, names...)
		if isTotalFailure(err) {
			return err
		}
		for _, d := range described {
			if denied(d.Err) || errors.Is(d.Err, kerr.GroupIDNotFound) {
				delete(groups, d.Group)
			} else if g := groups[d.Group]; g != nil {
				g.takeConsumer(d)
			}
		}
		return nil
	})
}

func (g *Group) takeClassic(d kadm.DescribedGroup) {
	g.State = d.State
	for _, m := range d.Members {
		g.Members = append(g.Members, Member{m.MemberID, m.ClientID, m.ClientHost})
		if subscription, ok := m.Join.AsConsumer(); ok {
			g.consume(subscription.Topics...)
		}
	}
	g.consume(d.AssignedPartitions().Topics()...)
}

func (g *Group) takeConsumer(d kadm.DescribedConsumerGroup) {
	g.State = d.State
	for _, m := range d.Members {
		g.Members = append(g.Members, Member{m.MemberID, m.ClientID, m.ClientHost})
		g.consume(m.SubscribedTopics...)
		g.consume(m.Assignment.Topics()...)
	}
}

func (g *Group) consume(topics ...string) {
	for _, topic := range topics {
		g.ByTopic[topic] = 0
	}
}

// learnTopics lists the offsets of the groups' topics that are not known yet.
func (l *listing) learnTopics(ctx context.Context, groups map[string]*Group) error {
	unknown := map[string]bool{}
	for _, g := range groups {
		for name := range g.ByTopic {
			if _, known := l.topics[name]; !known {
				unknown[name] = true
			}
		}
	}
	learn := func(names []string) error {
		details, err := l.admin.ListTopics(ctx, names...)
		if err != nil {
			return err
		}
		for _, name := range names {
			l.topics[name] = Topic{} // A member may subscribe to a topic that does not exist.
		}
		maps.DeleteFunc(details, func(_ string, d kadm.TopicDetail) bool { return d.Err != nil })
		return EachTopic(ctx, l.admin, details, func(name string, t Topic) { l.topics[name] = t })
	}
	return inPieces(slices.Collect(maps.Keys(unknown)), partitionsPerRequest, one, func(names []string) error { return skipDenied(names, learn) })
}

func (l *listing) maySeeTopics(g *Group) bool {
	for name := range g.ByTopic {
		if _, allowed := l.topics[name]; !allowed {
			return false
		}
	}
	return true
}

func (l *listing) addUpLag(g *Group, commits kadm.FetchOffsetsResponse) {
	if commits.Err != nil {
		clear(g.ByTopic) // Without its commits, the group would seem to have read nothing.
	}
	for name := range g.ByTopic {
		t := l.topics[name]
		lag := t.Backlog
		for index, commit := range commits.Fetched[name] {
			lag -= t.Consumed(index, commit.At)
		}
		g.ByTopic[name] = lag
	}
}
