package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/typed"
)

type trimming struct {
	*app
	to         string
	partitions []int32
	dryRun     bool
}

func (a *app) trimCommand() *cobra.Command {
	t := &trimming{app: a}
	cmd := a.kafkaCommand("trim TOPIC... --to POSITION", "Delete the records before a position", cobra.MinimumNArgs(1), t.run)
	cmd.Example = "  sluice topic trim orders --to 7d      # Keep the last week.\n  sluice topic trim orders --to -100    # Keep the last 100 of each partition.\n" +
		"  sluice topic trim orders --to end     # Keep none."
	cmd.Flags().StringVar(&t.to, "to", "", "`position` of the first record to keep: "+typed.PositionHelp)
	cmd.Flags().Int32SliceVarP(&t.partitions, "partition", "p", nil, "`partitions` to trim (default: all)")
	cmd.Flags().BoolVarP(&t.dryRun, "dry-run", "n", false, "only show what would change")
	return cmd
}

func (t *trimming) run(ctx context.Context, kafka *kgo.Client, args []string) error {
	to, err := neededPosition(t.to)
	if err != nil {
		return err
	}
	admin := kadm.NewClient(kafka)
	topics, err := t.chosenTopics(ctx, admin, args)
	if err != nil {
		return err
	}
	l, err := openLogs(ctx, kafka, topics, t.partitions)
	if err != nil {
		return err
	}
	targets, err := l.locate(ctx, to)
	if err != nil {
		return err
	}
	var moves []move
	var starts kadm.Offsets
	for i, p := range l.partitions {
		// A slip of the finger must not pass for "everything".
		if to.Kind == typed.Offset && to.N > p.end.Offset {
			return refused(p.String(), kerr.OffsetOutOfRange, fmt.Sprintf("nothing was deleted, because it ends at %d; give --partition, or --to end", p.end.Offset))
		}
		moves = append(moves, move{p.end.Topic, p.index, &p.first, targets[i]})
		if targets[i] > p.first {
			starts.AddOffset(p.end.Topic, p.index, targets[i], -1)
		}
	}
	if err := printRows(t.app, moves); err != nil || t.dryRun || len(starts) == 0 {
		return err
	}
	if err := t.confirm("Delete the records between these offsets?"); err != nil {
		return err
	}
	deleted, err := admin.DeleteRecords(ctx, starts)
	for _, d := range deleted.Sorted() {
		reason := ""
		if errors.Is(d.Err, kerr.PolicyViolation) { // The reply has no room for words.
			reason = "records can be deleted only from a topic whose cleanup.policy has delete"
		}
		err = errors.Join(err, refused(fmt.Sprintf("%s/%d", d.Topic, d.Partition), d.Err, reason))
	}
	return err
}
