// Package lag lists consumer groups with their lag, as far as a user may see them.
package lag

import (
	"context"
	"errors"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/gap"
)

// Of describes the named groups, or all. Offsets that a restore has skipped are no lag.
func Of(ctx context.Context, admin *kadm.Client, names ...string) (kadm.DescribedGroupLags, error) {
	lags, err := admin.Lag(ctx, names...)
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
	return gap.Stretch{Start: l.End.Offset - l.Lag, End: l.End}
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

// Visible leaves out each group that the user may not describe, or that reads
// a topic which the user may not.
func Visible(ctx context.Context, admin *kadm.Client) (kadm.DescribedGroupLags, error) {
	lags, err := Of(ctx, admin)
	if denied(err) {
		lags, err = oneByOne(ctx, admin)
	}
	maps.DeleteFunc(lags, func(_ string, g kadm.DescribedGroupLag) bool { return denied(g.Error()) })
	return lags, err
}

// oneByOne is for when one refusal has failed the call for all groups.
func oneByOne(ctx context.Context, admin *kadm.Client) (kadm.DescribedGroupLags, error) {
	listed, err := admin.ListGroups(ctx)
	if err != nil {
		return nil, err
	}
	lags := kadm.DescribedGroupLags{}
	for name := range listed {
		one, err := Of(ctx, admin, name)
		if err != nil && !denied(err) {
			return nil, err
		}
		maps.Copy(lags, one)
	}
	return lags, nil
}

func denied(err error) bool {
	return errors.Is(err, kerr.GroupAuthorizationFailed) || errors.Is(err, kerr.TopicAuthorizationFailed)
}
