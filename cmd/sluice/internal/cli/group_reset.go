package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/lag"
	"github.com/sluice/sluice/internal/offsets"
	"github.com/sluice/sluice/internal/typed"
)

// move is a change to an offset.
type move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      *int64 `json:"from"`
	To        int64  `json:"to"`
}

type resetting struct {
	*app
	to            string
	topics        []string
	partitions    []int32
	dryRun, share bool
}

func (a *app) resetCommand() *cobra.Command {
	r := &resetting{app: a}
	cmd := a.kafkaCommand("reset GROUP --to POSITION", "Move the offsets of a group that has no members", cobra.ExactArgs(1), r.run)
	cmd.Example = "  sluice group reset billing --to 1d\n  sluice group reset billing --topic orders --partition 3 --to +1    # Skip a record."
	cmd.Flags().StringVar(&r.to, "to", "", "`position`: "+typed.PositionHelp+"; -N and +N count from the group's offsets")
	cmd.Flags().StringArrayVarP(&r.topics, "topic", "t", nil, "`topics` to move in (default: all that the group has offsets in)")
	cmd.Flags().Int32SliceVarP(&r.partitions, "partition", "p", nil, "`partitions` to move in (default: all)")
	cmd.Flags().BoolVar(&r.share, "share", false, "if the group does not exist yet, make it a share group")
	cmd.Flags().BoolVarP(&r.dryRun, "dry-run", "n", false, "only show what would change")
	a.byRegex(cmd)
	return cmd
}

func (r *resetting) run(ctx context.Context, kafka *kgo.Client, args []string) error {
	admin, name := kadm.NewClient(kafka), args[0]
	subject := "group " + printable(name)
	to, err := neededPosition(r.to)
	if err != nil {
		return err
	}
	isShare, err := lag.IsShareGroup(ctx, admin, name)
	if err != nil {
		return refused(subject, err, "")
	}
	group := offsets.Group{Name: name, IsShare: isShare || r.share}
	if group.IsShare {
		subject = "share " + subject
	}
	current, err := group.Read(ctx, admin)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return refused(subject, err, "")
	}
	topics, err := r.topicsToMove(ctx, admin, current)
	if err != nil {
		return err
	}
	if len(topics) == 0 {
		return refused(subject, kerr.GroupIDNotFound, "it has no offsets; name a topic with --topic")
	}
	l, err := openLogs(ctx, kafka, topics, r.partitions)
	if err != nil {
		return err
	}
	moves, err := r.plan(ctx, l, to, current)
	if err != nil {
		return err
	}
	if len(moves) == 0 {
		return refused(subject, kerr.GroupIDNotFound, "it has no offsets there to count from; give another kind of position")
	}
	if err := printRows(r.app, moves); err != nil || r.dryRun {
		return err
	}
	if err := r.confirm("Move these offsets of %s?", subject); err != nil {
		return err
	}
	var targets kadm.Offsets
	for _, m := range moves {
		targets.AddOffset(m.Topic, m.Partition, m.To, -1)
	}
	return explainMove(group, subject, group.Move(ctx, admin, targets))
}

func explainMove(group offsets.Group, subject string, err error) error {
	switch {
	case offsets.HasMembers(err):
		return refused(subject, err, "nothing was moved, because it has live members; stop them first")
	case errors.Is(err, kerr.GroupIDNotFound):
		return refused(subject, err, "nothing was moved, because a group of another type has this name")
	case errors.Is(err, kerr.PolicyViolation) && !group.IsShare: // A commit's reply has no room for words.
		err = &wordedError{"a limit on groups refuses it, such as a tenant's or a user's max-groups, or limits.max_groups (POLICY_VIOLATION)", err}
	}
	return refused(subject, err, "")
}

func (r *resetting) topicsToMove(ctx context.Context, admin *kadm.Client, current kadm.Offsets) ([]string, error) {
	switch {
	case len(r.topics) == 0 && r.regex:
		return nil, usagef("--regex needs --topic")
	case len(r.topics) == 0:
		return current.TopicsSet().Topics(), nil
	case r.regex: // A comma may be part of an expression, but not of a name.
		return r.chosenTopics(ctx, admin, r.topics)
	}
	return r.chosenTopics(ctx, admin, strings.Split(strings.Join(r.topics, ","), ","))
}

// plan leaves a partition alone if a position counts from an offset that the group lacks there.
func (r *resetting) plan(ctx context.Context, l *logs, to typed.Position, current kadm.Offsets) (moves []move, _ error) {
	stored := func(p *partitionLog) *int64 {
		if o, ok := current.Lookup(p.end.Topic, p.index); ok {
			return known(o.At)
		}
		return nil
	}
	if isRelative(to) {
		l.partitions = slices.DeleteFunc(l.partitions, func(p *partitionLog) bool { return stored(p) == nil })
		for _, p := range l.partitions {
			p.backFrom, p.forwardFrom = *stored(p), *stored(p)
		}
	}
	targets, err := l.locate(ctx, to)
	if err != nil {
		return nil, err
	}
	for i, p := range l.partitions {
		moves = append(moves, move{p.end.Topic, p.index, stored(p), targets[i]})
	}
	return moves, nil
}
