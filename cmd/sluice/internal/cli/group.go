package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/lag"
)

func groupNames(ctx context.Context, admin *kadm.Client) []string {
	groups, _ := admin.ListGroups(ctx)
	return groups.Groups()
}

func groupCommand(a *app) *cobra.Command {
	list := a.adminCommand("list", "List groups, with their members, lag and type", cobra.NoArgs, a.listGroups)
	describe := a.adminCommand("lag GROUP", "Show a group's offset, lag and member for each partition", cobra.ExactArgs(1), a.groupLag)
	describe.Aliases = []string{"describe"}
	remove := a.adminCommand("delete GROUP...", "Delete groups and their offsets", cobra.MinimumNArgs(1), a.deleteGroups)
	reset := a.resetCommand()
	a.destructive(remove, reset)
	a.completeWith(groupNames, describe, reset, remove)
	return group("group", "Inspect consumer groups and share groups, and move their offsets", list, describe, reset, remove)
}

func (a *app) listGroups(ctx context.Context, admin *kadm.Client, _ []string) error {
	type row struct {
		Group   string `json:"group"`
		State   string `json:"state"`
		Members int    `json:"members"`
		Lag     int64  `json:"lag"`
		Type    string `json:"type"`
	}
	var rows []row
	err := lag.EachGroup(ctx, admin, func(g *lag.Group) bool {
		rows = append(rows, row{g.Name, g.State, len(g.Members), g.Total(), g.Type})
		return true
	})
	if err != nil {
		return err
	}
	return printRows(a, rows)
}

func (a *app) groupLag(ctx context.Context, admin *kadm.Client, args []string) error {
	type row struct {
		Topic     string `json:"topic"`
		Partition int32  `json:"partition"`
		Committed *int64 `json:"committed"`
		End       *int64 `json:"end"`
		Lag       *int64 `json:"lag"`
		Client    string `json:"client"`
		Host      string `json:"host"`
	}
	g, err := lag.Of(ctx, admin, args[0])
	if err != nil {
		return refused("group "+printable(args[0]), err, "")
	}
	if g.IsShare {
		a.say("%s is a share group. It has finished every record before COMMITTED, and LAG counts those that it has not.", printable(args[0]))
	}
	var rows []row
	for _, p := range g.Partitions {
		var clients, hosts []string
		for _, m := range p.Members {
			clients, hosts = append(clients, m.ClientID), append(hosts, strings.TrimPrefix(m.Host, "/"))
		}
		rows = append(rows, row{p.Topic, p.Partition, known(p.Committed), known(p.End), known(p.Lag), strings.Join(clients, ","), strings.Join(hosts, ",")})
	}
	return printRows(a, rows)
}

// known turns Kafka's -1 into a null.
func known(offset int64) *int64 {
	if offset < 0 {
		return nil
	}
	return &offset
}

type reset struct {
	to            string
	topics        []string
	partitions    []int32
	dryRun, share bool
}

func (a *app) resetCommand() *cobra.Command {
	var r reset
	cmd := a.adminCommand("reset GROUP --to POSITION", "Move the offsets of a group that has no members", cobra.ExactArgs(1),
		func(ctx context.Context, admin *kadm.Client, args []string) error {
			return a.reset(ctx, admin, args[0], r)
		})
	cmd.Flags().StringVar(&r.to, "to", "", "`position`: "+positionHelp)
	cmd.Flags().StringSliceVarP(&r.topics, "topic", "t", nil, "`topics` to move in (default: all that the group has offsets in)")
	cmd.Flags().Int32SliceVarP(&r.partitions, "partition", "p", nil, "`partitions` to move in (default: all)")
	cmd.Flags().BoolVar(&r.share, "share", false, "if the group does not exist yet, make it a share group")
	cmd.Flags().BoolVarP(&r.dryRun, "dry-run", "n", false, "only show what would change")
	return cmd
}

func (a *app) reset(ctx context.Context, admin *kadm.Client, name string, r reset) error {
	type row struct {
		Topic     string `json:"topic"`
		Partition int32  `json:"partition"`
		From      *int64 `json:"from"`
		To        int64  `json:"to"`
	}
	subject := "group " + printable(name)
	if r.to == "" {
		return usagef("--to is needed: %s", positionHelp)
	}
	to, err := parsePosition(r.to)
	if err != nil {
		return err
	}
	isShare, err := lag.IsShareGroup(ctx, admin, name)
	if err != nil {
		return refused(subject, err, "")
	}
	keeper := committedOffsets
	if isShare || r.share {
		keeper, subject = startOffsets, "share "+subject
	}
	current, err := keeper.read(ctx, admin, name)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return refused(subject, err, "")
	}
	if len(r.topics) == 0 {
		r.topics = current.TopicsSet().Topics()
		if len(r.topics) == 0 {
			return refused(subject, kerr.GroupIDNotFound, "it has no offsets; name a topic with --topic")
		}
	}
	targets, err := resolve(ctx, admin, to, r.topics)
	if err != nil {
		return err
	}
	var rows []row
	var offsets kadm.Offsets
	for _, o := range targets.Sorted() {
		if len(r.partitions) == 0 || slices.Contains(r.partitions, o.Partition) {
			change := row{o.Topic, o.Partition, nil, o.At}
			if from, ok := current.Lookup(o.Topic, o.Partition); ok {
				change.From = known(from.At)
			}
			rows = append(rows, change)
			offsets.AddOffset(o.Topic, o.Partition, o.At, -1)
		}
	}
	for _, p := range r.partitions {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.Partition == p }) {
			return refused(fmt.Sprint("partition ", p), kerr.UnknownTopicOrPartition, "")
		}
	}
	if err := printRows(a, rows); err != nil || r.dryRun {
		return err
	}
	if err := a.confirm("Move these offsets of %s?", subject); err != nil {
		return err
	}
	return keeper.explainMove(subject, keeper.move(ctx, admin, name, offsets))
}

// resolve finds a position in every partition of the topics, within its records.
func resolve(ctx context.Context, admin *kadm.Client, to position, topics []string) (kadm.Offsets, error) {
	if !to.time.IsZero() {
		found, err := offsetsOf(admin.ListOffsetsAfterMilli(ctx, to.time.UnixMilli(), topics...))
		return found.Offsets(), err
	}
	starts, startErr := offsetsOf(admin.ListStartOffsets(ctx, topics...))
	ends, endErr := offsetsOf(admin.ListEndOffsets(ctx, topics...))
	var offsets kadm.Offsets
	starts.Each(func(start kadm.ListedOffset) {
		at := ends[start.Topic][start.Partition].Offset
		if to.first {
			at = start.Offset
		} else if to.offset != nil {
			at = max(min(*to.offset, at), start.Offset)
		}
		offsets.AddOffset(start.Topic, start.Partition, at, -1)
	})
	return offsets, cmp.Or(startErr, endErr)
}

func (a *app) deleteGroups(ctx context.Context, admin *kadm.Client, names []string) error {
	if err := a.confirm("Delete %s, with every committed offset?", printable(strings.Join(names, ", "))); err != nil {
		return err
	}
	deleted, err := admin.DeleteGroups(ctx, names...)
	for _, g := range deleted.Sorted() {
		err = errors.Join(err, refused("group "+printable(g.Group), g.Err, ""))
		if g.Err == nil {
			a.say("Deleted group %s.", printable(g.Group))
		}
	}
	return err
}
