package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/paths"
)

const scramIterations = 4096

func userCommand(a *app) *cobra.Command {
	var passwordFile string
	set := a.adminCommand("set NAME", "Create a user, or change its password", cobra.ExactArgs(1), func(ctx context.Context, admin *kadm.Client, args []string) error {
		return a.setUser(ctx, admin, args[0], passwordFile)
	})
	set.Aliases = []string{"create"}
	a.addFileFlag(set, &passwordFile, fileFlag{
		name: "new-password-file", check: paths.CheckInput,
		usage: "`file` with the user's password, or - for standard input (or SLUICE_NEW_PASSWORD, or a prompt)",
	})
	remove := a.adminCommand("delete NAME", "Delete a user, and end its connections", cobra.ExactArgs(1), a.deleteUser)
	a.destructive(remove)
	return group("user", "Manage logins", a.adminCommand("list", "List users", cobra.NoArgs, a.listUsers), set, remove)
}

func (a *app) listUsers(ctx context.Context, admin *kadm.Client, _ []string) error {
	type row struct {
		User       string `json:"user"`
		Mechanisms string `json:"mechanisms"`
	}
	users, err := admin.DescribeUserSCRAMs(ctx)
	if err != nil {
		return err
	}
	var rows []row
	for _, u := range users.Sorted() {
		var mechanisms []string
		for _, c := range u.CredInfos {
			mechanisms = append(mechanisms, c.Mechanism.String())
		}
		rows = append(rows, row{u.User, strings.Join(mechanisms, ",")})
	}
	return printRows(a, rows)
}

// alterUser takes one change, since a request may name each user only once.
func alterUser(ctx context.Context, admin *kadm.Client, name string, remove []kadm.DeleteSCRAM, set []kadm.UpsertSCRAM) error {
	altered, err := admin.AlterUserSCRAMs(ctx, remove, set)
	return refused("user "+printable(name), cmp.Or(err, altered[name].Err), altered[name].ErrMessage)
}

func (a *app) setUser(ctx context.Context, admin *kadm.Client, name, passwordFile string) error {
	password, err := a.secret(passwordFile, "SLUICE_NEW_PASSWORD", "--new-password-file", "New password for "+printable(name), true)
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha512, kadm.ScramSha256} {
		if err == nil {
			err = alterUser(ctx, admin, name, nil, []kadm.UpsertSCRAM{{User: name, Mechanism: mechanism, Iterations: scramIterations, Password: password}})
		}
	}
	if err == nil {
		a.say("Set the password of %s.", printable(name))
	}
	return err
}

func (a *app) deleteUser(ctx context.Context, admin *kadm.Client, args []string) error {
	name := args[0]
	users, err := admin.DescribeUserSCRAMs(ctx, name)
	if err = cmp.Or(err, users[name].Err); err == nil && len(users[name].CredInfos) == 0 {
		err = kerr.ResourceNotFound
	}
	if err != nil {
		return refused("user "+printable(name), err, users[name].ErrMessage)
	}
	if err := a.confirm("Delete user %s?", printable(name)); err != nil {
		return err
	}
	for _, c := range users[name].CredInfos {
		if err := alterUser(ctx, admin, name, []kadm.DeleteSCRAM{{User: name, Mechanism: c.Mechanism}}, nil); err != nil {
			return err
		}
	}
	a.say("Deleted user %s. Its ACLs and quotas stay until they are deleted too.", printable(name))
	return nil
}
