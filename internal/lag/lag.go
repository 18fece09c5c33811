// Package lag lists consumer groups with their lag, and topics with their offsets, as
// far as a user may see them. However many there are, no request or reply is large.
package lag

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/internal/gap"
)

// Of describes one group, partition by partition. Offsets that a restore has skipped are no lag.
func Of(ctx context.Context, admin *kadm.Client, name string) (kadm.DescribedGroupLags, error) {
	lags, err := admin.Lag(ctx, name)
	if err != nil {
		return lags, err
	}
	var behind []gap.Stretch
	eachLag(lags, func(l *kadm.GroupMemberLag) { behind = append(behind, stretchOf(l)) })
	gaps, err := gap.Find(ctx, admin, behind)
	if err != nil {
		return nil, err
	}
	eachLag(lags, func(l *kadm.GroupMemberLag) { l.Lag -= gaps.Within(stretchOf(l)) })
	return lags, nil
}

func stretchOf(l *kadm.GroupMemberLag) gap.Stretch {
	return gap.Stretch{Start: l.End.Offset - l.Lag, End: l.End, First: l.Start.Offset}
}

// eachLag lets visit see and change the partitions in which a group is behind.
func eachLag(lags kadm.DescribedGroupLags, visit func(*kadm.GroupMemberLag)) {
	for _, g := range lags {
		for _, partitions := range g.Lag {
			for index, l := range partitions {
				if l.Lag > 0 {
					visit(&l)
					partitions[index] = l
				}
			}
		}
	}
}
