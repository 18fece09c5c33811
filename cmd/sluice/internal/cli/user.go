package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/tenancy"
)

func userCommand(a *app) *cobra.Command {
	remove := a.kafkaCommand("delete NAME", "Delete a user, and end its connections", cobra.ExactArgs(1), a.deleteUser)
	a.destructive(remove)
	return group("user", "Manage logins", a.kafkaCommand("list", "List users", cobra.NoArgs, a.listUsers), setUserCommand(a), describeUserCommand(a), remove)
}

// listUsers has columns for tenants only if some user is in one.
func (a *app) listUsers(ctx context.Context, kafka *kgo.Client, _ []string) error {
	type row struct {
		User       string `json:"user"`
		Mechanisms string `json:"mechanisms"`
	}
	users, err := kadm.NewClient(kafka).DescribeUserSCRAMs(ctx)
	if err != nil {
		return err
	}
	members, _ := describeResources(ctx, kafka, tenancy.Member, "") // A server that knows no tenants refuses.
	if len(members) > 0 {
		return printRows(a, memberRows(users, members))
	}
	var rows []row
	for _, u := range users.Sorted() {
		rows = append(rows, row{u.User, mechanismsOf(u)})
	}
	return printRows(a, rows)
}

type memberRow struct {
	User       string `json:"user"`
	Mechanisms string `json:"mechanisms"`
	Tenant     string `json:"tenant"`
	Owner      bool   `json:"owner"`
	Login      string `json:"login"`
}

func memberRows(users kadm.DescribedUserSCRAMs, members []resource) []memberRow {
	rows := map[string]memberRow{}
	for name, u := range users {
		rows[name] = memberRow{User: name, Mechanisms: mechanismsOf(u), Login: name}
	}
	for _, m := range members {
		rows[m.name] = memberRow{m.name, rows[m.name].Mechanisms, m.configs[tenancy.InTenant], m.flag(tenancy.Owner), m.configs[tenancy.Login]}
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b memberRow) int { return strings.Compare(a.User, b.User) })
}

func mechanismsOf(u kadm.DescribedUserSCRAM) string {
	var mechanisms []string
	for _, c := range u.CredInfos {
		mechanisms = append(mechanisms, c.Mechanism.String())
	}
	return strings.Join(mechanisms, ",")
}

// alterUser takes one change, since a request may name each user only once.
func alterUser(ctx context.Context, admin *kadm.Client, name string, remove []kadm.DeleteSCRAM, set []kadm.UpsertSCRAM) error {
	altered, err := admin.AlterUserSCRAMs(ctx, remove, set)
	return refused("user "+printable(name), cmp.Or(err, altered[name].Err), altered[name].ErrMessage)
}

func (a *app) deleteUser(ctx context.Context, kafka *kgo.Client, args []string) error {
	name, remove, err := deletionOf(ctx, kafka, args[0])
	if err != nil {
		return err
	}
	if err := a.confirm("Delete user %s?", printable(name)); err != nil {
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	a.say("Deleted user %s. Its ACLs, quotas and limits stay until they are deleted too.", printable(name))
	return nil
}

// deletionOf finds a user, and returns what deletes it. A member goes in one step, and may have no
// password. From outside, its listed name is the full one, which tells it from its namesakes.
func deletionOf(ctx context.Context, kafka *kgo.Client, name string) (listed string, remove func() error, err error) {
	if m, found := findMember(ctx, kafka, name, nil); found {
		return m.name, func() error {
			return alterResource(ctx, kafka, tenancy.Member, m.name, map[string]*string{tenancy.Deleted: new("true")})
		}, nil
	}
	admin := kadm.NewClient(kafka)
	users, err := admin.DescribeUserSCRAMs(ctx, name)
	if err = cmp.Or(err, users[name].Err); err == nil && len(users[name].CredInfos) == 0 {
		err = kerr.ResourceNotFound
	}
	return name, func() error {
		for _, c := range users[name].CredInfos {
			if err := alterUser(ctx, admin, name, []kadm.DeleteSCRAM{{User: name, Mechanism: c.Mechanism}}, nil); err != nil {
				return err
			}
		}
		return nil
	}, refused("user "+printable(name), err, users[name].ErrMessage)
}
