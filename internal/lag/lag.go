// Package lag lists consumer groups and share groups with their lag, and topics with their
// offsets, as far as a user may see them. However many there are, no request or reply is large.
package lag

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/gap"
)

// The types of groups, as Kafka names them.
const (
	Classic  = "classic"
	Consumer = "consumer"
	Share    = "share"
)

// Details is one group, partition by partition.
type Details struct {
	State   string
	IsShare bool
	Members []Member
	// Partitions is sorted.
	Partitions []Progress
}

// Progress is a group's place in a partition. It has -1 for what is unknown.
type Progress struct {
	Topic     string
	Partition int32
	// Committed is, for a share group, the first offset that it has not finished.
	Committed, End, Lag int64
	// Members are those who are assigned the partition. Only a share group can have several.
	Members []Member
}

// Total returns the lag in all partitions together.
func (d *Details) Total() (total int64) {
	for _, p := range d.Partitions {
		total += max(p.Lag, 0)
	}
	return total
}

// Of describes one group of any type. Offsets that a restore has skipped are no lag.
func Of(ctx context.Context, admin *kadm.Client, name string) (*Details, error) {
	isShare, err := IsShareGroup(ctx, admin, name)
	if err != nil {
		return nil, err
	}
	if isShare {
		return ofShareGroup(ctx, admin, name)
	}
	lags, err := admin.Lag(ctx, name)
	g := lags[name]
	if err := cmp.Or(err, g.Error()); err != nil {
		return nil, err
	}
	if g.State == "Dead" {
		return nil, kerr.GroupIDNotFound
	}
	partitions := g.Lag.Sorted()
	var behind []gap.Stretch
	for _, l := range partitions {
		if l.Lag > 0 {
			behind = append(behind, stretchOf(l))
		}
	}
	gaps, err := gap.Find(ctx, admin, behind)
	if err != nil {
		return nil, err
	}
	d := &Details{State: g.State}
	for _, m := range g.Members {
		d.Members = append(d.Members, Member{m.MemberID, m.ClientID, m.ClientHost})
	}
	for _, l := range partitions {
		p := Progress{Topic: l.Topic, Partition: l.Partition, Committed: l.Commit.At, End: l.End.Offset, Lag: l.Lag}
		if l.Lag > 0 {
			p.Lag -= gaps.Within(stretchOf(l))
		}
		if m := l.Member; m != nil {
			p.Members = []Member{{m.MemberID, m.ClientID, m.ClientHost}}
		}
		d.Partitions = append(d.Partitions, p)
	}
	return d, nil
}

func stretchOf(l kadm.GroupMemberLag) gap.Stretch {
	return gap.Stretch{Start: l.End.Offset - l.Lag, End: l.End, First: l.Start.Offset}
}
