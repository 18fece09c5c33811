// Package lag lists consumer groups with their lag, as far as a user may see them.
package lag

import (
	"context"
	"errors"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Visible leaves out each group that the user may not describe, or that reads
// a topic which the user may not.
func Visible(ctx context.Context, admin *kadm.Client) (kadm.DescribedGroupLags, error) {
	lags, err := admin.Lag(ctx)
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
		one, err := admin.Lag(ctx, name)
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
