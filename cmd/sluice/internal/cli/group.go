package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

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
