// Package reset moves the offsets of a consumer group or a share group, in two steps: a plan that can be shown, and its application.
package reset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/lag"
	"github.com/sluice/sluice/internal/typed"
)

var (
	// ErrActive wraps the refusal of a move while the group has members.
	ErrActive = errors.New("the group has live members")
	// ErrNoOffsets is for a request that names no topic, of a group that has none.
	ErrNoOffsets = errors.New("the group has no offsets")
)

// MissingPartition is one that was asked for, and that none of the topics has.
type MissingPartition int32

func (p MissingPartition) Error() string { return fmt.Sprint("there is no partition ", int32(p)) }

// Request says where a group is to go.
type Request struct {
	Group string
	// To counts Back and Forward from the group's offset, or from the end where it has none.
	To typed.Position
	// Topics defaults to those in which the group has offsets, and Partitions to all.
	Topics     []string
	Partitions []int32
	// Share makes a share group of one that does not exist yet.
	Share bool
}

// Move is the change in one partition. From is -1 if the group has no offset there.
type Move struct {
	Topic         string
	Partition     int32
	From, To, End int64
}

// Plan is the moves of one group, sorted.
type Plan struct {
	Group   string
	IsShare bool
	Moves   []Move
}

// NewPlan changes nothing. No move goes outside its partition's records.
func NewPlan(ctx context.Context, admin *kadm.Client, r Request) (*Plan, error) {
	isShare, err := lag.IsShareGroup(ctx, admin, r.Group)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Group: r.Group, IsShare: isShare || r.Share}
	current, err := plan.currentOffsets(ctx, admin)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	if len(r.Topics) == 0 {
		r.Topics = current.TopicsSet().Topics()
	}
	if len(r.Topics) == 0 {
		return nil, ErrNoOffsets
	}
	plan.Moves, err = moves(ctx, admin, r, current)
	if err != nil {
		return nil, err
	}
	for _, p := range r.Partitions {
		if !slices.ContainsFunc(plan.Moves, func(m Move) bool { return m.Partition == p }) {
			return nil, MissingPartition(p)
		}
	}
	return plan, nil
}

func (p *Plan) currentOffsets(ctx context.Context, admin *kadm.Client) (offsets kadm.Offsets, _ error) {
	if !p.IsShare {
		fetched, err := admin.FetchOffsets(ctx, p.Group)
		return fetched.Offsets(), err
	}
	described, err := admin.DescribeShareGroupOffsets(ctx, p.Group)
	described[p.Group].Offsets.Each(func(o kadm.ShareOffset) { offsets.AddOffset(o.Topic, o.Partition, o.StartOffset, -1) })
	return offsets, cmp.Or(err, described.Error())
}

// Apply stores the offsets that the moves go to.
func (p *Plan) Apply(ctx context.Context, admin *kadm.Client) (err error) {
	var offsets kadm.Offsets
	for _, m := range p.Moves {
		offsets.AddOffset(m.Topic, m.Partition, m.To, -1)
	}
	if p.IsShare {
		moved, requestErr := admin.AlterShareGroupOffsets(ctx, p.Group, offsets)
		err = cmp.Or(requestErr, moved.Error())
	} else {
		err = admin.CommitAllOffsets(ctx, p.Group, offsets)
	}
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.NonEmptyGroup) {
		return fmt.Errorf("%w: %w", ErrActive, err)
	}
	return err
}
