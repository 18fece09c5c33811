// Package offsets reads and moves the places of a consumer group or a share group, from outside it.
package offsets

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Group names a group, and says which requests are for its kind.
type Group struct {
	Name    string
	IsShare bool
}

// Read returns the committed offsets, or a share group's start offsets.
func (g Group) Read(ctx context.Context, admin *kadm.Client) (starts kadm.Offsets, _ error) {
	if !g.IsShare {
		fetched, err := admin.FetchOffsets(ctx, g.Name)
		return fetched.Offsets(), err
	}
	described, err := admin.DescribeShareGroupOffsets(ctx, g.Name)
	described[g.Name].Offsets.Each(func(o kadm.ShareOffset) { starts.AddOffset(o.Topic, o.Partition, o.StartOffset, -1) })
	return starts, cmp.Or(err, described.Error())
}

// Move stores offsets in place of those.
func (g Group) Move(ctx context.Context, admin *kadm.Client, to kadm.Offsets) error {
	if !g.IsShare {
		return admin.CommitAllOffsets(ctx, g.Name, to)
	}
	moved, err := admin.AlterShareGroupOffsets(ctx, g.Name, to)
	return cmp.Or(err, moved.Error())
}

// HasMembers reports whether a move was refused because the group is in use.
func HasMembers(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.NonEmptyGroup)
}
