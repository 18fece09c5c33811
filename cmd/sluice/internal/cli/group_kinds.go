package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// offsetKeeper reads and moves the offsets of one kind of group.
type offsetKeeper struct {
	read func(ctx context.Context, admin *kadm.Client, group string) (kadm.Offsets, error)
	move func(ctx context.Context, admin *kadm.Client, group string, to kadm.Offsets) error
	// hasMembers is how a move is refused while the group is in use.
	hasMembers *kerr.Error
}

var committedOffsets = offsetKeeper{
	read: func(ctx context.Context, admin *kadm.Client, group string) (kadm.Offsets, error) {
		fetched, err := admin.FetchOffsets(ctx, group)
		return fetched.Offsets(), err
	},
	move: func(ctx context.Context, admin *kadm.Client, group string, to kadm.Offsets) error {
		err := admin.CommitAllOffsets(ctx, group, to)
		if errors.Is(err, kerr.PolicyViolation) { // The reply has no room for words.
			return &wordedError{"a limit on groups refuses it, such as a tenant's or a user's max-groups, or limits.max_groups (POLICY_VIOLATION)", err}
		}
		return err
	},
	hasMembers: kerr.UnknownMemberID,
}

var startOffsets = offsetKeeper{
	read: func(ctx context.Context, admin *kadm.Client, group string) (starts kadm.Offsets, _ error) {
		described, err := admin.DescribeShareGroupOffsets(ctx, group)
		described[group].Offsets.Each(func(o kadm.ShareOffset) { starts.AddOffset(o.Topic, o.Partition, o.StartOffset, -1) })
		return starts, cmp.Or(err, described.Error())
	},
	move: func(ctx context.Context, admin *kadm.Client, group string, to kadm.Offsets) error {
		moved, err := admin.AlterShareGroupOffsets(ctx, group, to)
		return cmp.Or(err, moved.Error())
	},
	hasMembers: kerr.NonEmptyGroup,
}

// explainMove words the failure of a move.
func (k offsetKeeper) explainMove(subject string, err error) error {
	switch {
	case errors.Is(err, k.hasMembers):
		return refused(subject, err, "nothing was moved, because it has live members; stop them first")
	case errors.Is(err, kerr.GroupIDNotFound):
		return refused(subject, err, "nothing was moved, because a group of another type has this name")
	}
	return refused(subject, err, "")
}
