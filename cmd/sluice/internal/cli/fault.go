package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/fault"
)

func faultCommand(a *app) *cobra.Command {
	a.clientID = fault.ManagerID
	cmd := group("fault", "Make requests fail on purpose, to test clients",
		a.addFaultCommand(),
		a.kafkaCommand("list", "List the faults and their hits", cobra.NoArgs, a.listFaults),
		a.kafkaCommand("clear [ID...]", "End some faults, or all", cobra.ArbitraryArgs, a.clearFaults),
	)
	cmd.Long = "Make requests fail on purpose, to test how clients cope.\nThe server must have allow_faults on, and the user needs the right to alter the cluster."
	return cmd
}

const addFaultExamples = `  sluice fault add --request Produce --topic orders --error NOT_LEADER_OR_FOLLOWER --times 3
  sluice fault add --request Fetch --delay 2s --probability 0.1 --seed 7
  sluice fault add --lose-reply --client-id checkout --times 1
  sluice fault add --rebalance --group billing`

func (a *app) addFaultCommand() *cobra.Command {
	var wanted fault.Fault
	cmd := a.kafkaCommand("add", "Add a fault, and print its id", cobra.NoArgs, func(ctx context.Context, kafka *kgo.Client, _ []string) error {
		added, err := fault.Add(ctx, kafka, wanted)
		switch {
		case errors.Is(err, kerr.InvalidRequest):
			return Usage(err)
		case err != nil:
			return err
		case a.json:
			return printJSON(added)
		}
		lasting := "until it is cleared"
		if added.Times > 0 {
			lasting = fmt.Sprintf("%d time(s)", added.Times)
		}
		a.say("Added a fault for %s: %s, %s.", printable(added.Matches()), added.Effect(), lasting)
		fmt.Println(added.ID)
		return nil
	})
	cmd.Example = addFaultExamples
	add := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkFaultFlags(cmd, wanted); err != nil {
			return err
		}
		if cmd.Flags().Changed("user") && wanted.User == "" {
			// Even a login that works may have been meant as a match, and the fault would then hit everybody.
			fmt.Fprintf(os.Stderr, "sluice: --user logs in as %[1]s, and this fault is for every user; to hit only the clients of %[1]s, use --for-user %[1]s\n", oneWord(a.user))
		}
		return add(cmd, args)
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&wanted.Request, "request", "", "match the requests of this `name`, such as Produce, Fetch, OffsetCommit or Publish")
	f.StringVar(&wanted.Topic, "topic", "", "match the requests about this `topic`")
	f.StringVar(&wanted.Group, "group", "", "match the requests about this `group`")
	f.StringVar(&wanted.ClientID, "client-id", "", "match the clients with this `id`")
	f.StringVar(&wanted.User, "for-user", "", "match the clients of this `user` (--user is who logs in to ask)")
	f.IntVar(&wanted.Times, "times", 0, "end after this `number` of hits (default: when cleared; once for --rebalance)")
	f.Float64Var(&wanted.Probability, "probability", 0, "hit a matching request with this `chance`, up to 1")
	f.Int64Var(&wanted.Seed, "seed", 0, "the same `number` gives the same sequence of hits")
	f.StringVar(&wanted.Error, "error", "", "answer with the Kafka error of this `name` or number, and do nothing")
	f.DurationVar(&wanted.Delay, "delay", 0, "hold the request back this long, before it runs or meets another effect")
	f.BoolVar(&wanted.Disconnect, "disconnect", false, "close the connection, and do nothing")
	f.BoolVar(&wanted.LoseReply, "lose-reply", false, "store the write, and close the connection in place of the reply")
	f.DurationVar(&wanted.Throttle, "throttle", 0, "make the client wait this long, as a quota does")
	f.BoolVar(&wanted.Rebalance, "rebalance", false, "make the group rebalance at a member's next heartbeat")
	return cmd
}

// checkFaultFlags refuses the values that the server would take for a flag that was left out. A
// script's unset variable would otherwise give a fault that hits everything.
func checkFaultFlags(cmd *cobra.Command, wanted fault.Fault) error {
	flags := cmd.Flags()
	for _, name := range []string{"request", "topic", "group", "client-id", "for-user"} {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty; leave it out to match all", name)
		}
	}
	if flags.Changed("times") && wanted.Times == 0 || flags.Changed("probability") && wanted.Probability == 0 {
		return Usage(fault.ErrNeverHits)
	}
	if math.IsNaN(wanted.Probability) || math.IsInf(wanted.Probability, 0) {
		return usagef("--probability must be above 0 and at most 1")
	}
	return nil
}

func (a *app) listFaults(ctx context.Context, kafka *kgo.Client, _ []string) error {
	faults, err := fault.List(ctx, kafka)
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(faults)
	}
	type row struct {
		ID      string `json:"id"`
		Matches string `json:"matches"`
		Effect  string `json:"effect"`
		Hits    int    `json:"hits"`
		Left    string `json:"left"`
	}
	var rows []row
	for _, f := range faults {
		left := ""
		if f.Times > 0 {
			left = strconv.Itoa(f.Times - f.Hits)
		}
		rows = append(rows, row{f.ID, f.Matches(), f.Effect(), f.Hits, left})
	}
	return printRows(a, rows)
}

func (a *app) clearFaults(ctx context.Context, kafka *kgo.Client, ids []string) (err error) {
	if slices.Contains(ids, "") {
		return usagef("an id is empty; give none to clear all faults")
	}
	if len(ids) == 0 {
		if err = fault.Clear(ctx, kafka, ""); err == nil {
			a.say("Cleared all faults.")
		}
	}
	for _, id := range ids {
		failure := fault.Clear(ctx, kafka, id)
		if failure == nil {
			a.say("Cleared fault %s.", printable(id))
		}
		err = errors.Join(err, failure)
	}
	return err
}

// whyHungUp tells a server that wants a login from one whose fault closes connections, by asking as a client that no fault hits.
func whyHungUp(ctx context.Context, opts []kgo.Opt) error {
	kafka, err := kgo.NewClient(append(opts, kgo.ClientID(fault.ManagerID))...)
	if err != nil {
		return err
	}
	defer kafka.Close()
	if kafka.Ping(ctx) != nil {
		return errNeedsLogin
	}
	return unreachablef(`the server closed the connection, as a fault may have asked; see "sluice fault list"`)
}
