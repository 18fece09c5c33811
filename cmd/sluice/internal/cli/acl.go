package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// aclFlags describe a set of ACLs of one user.
type aclFlags struct {
	topics, groups, transactionalIDs, operations []string
	cluster, prefix, deny                        bool
	host                                         string
}

func (f *aclFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.topics, "topic", "t", nil, "topic `names`, or * for all")
	flags.StringSliceVarP(&f.groups, "group", "g", nil, "group `names`, or * for all; one with a comma goes in double quotes")
	flags.StringSliceVar(&f.transactionalIDs, "transactional-id", nil, "transactional `ids`, or * for all; one with a comma goes in double quotes")
	flags.BoolVar(&f.cluster, "cluster", false, "the server itself")
	flags.StringSliceVarP(&f.operations, "operation", "o", nil,
		"`operations`: read, write, create, delete, alter, describe, describe-configs, alter-configs, idempotent-write, cluster-action or all")
	flags.BoolVar(&f.prefix, "prefix", false, "match every name that starts with the one given")
	flags.BoolVar(&f.deny, "deny", false, "deny instead of allowing; a denial beats any allowance")
	flags.StringVar(&f.host, "host", "*", "the client's IP `address`")
}

func (f *aclFlags) build(user string) (*kadm.ACLBuilder, error) {
	if len(f.operations) == 0 || len(f.topics)+len(f.groups)+len(f.transactionalIDs) == 0 && !f.cluster {
		return nil, usagef("give --operation, and one or more of --topic, --group, --transactional-id and --cluster")
	}
	var operations []kadm.ACLOperation
	for _, name := range f.operations {
		operation, err := kmsg.ParseACLOperation(name)
		if err != nil || operation == kmsg.ACLOperationAny {
			return nil, usagef("%q is not an operation; --help lists them", name)
		}
		operations = append(operations, operation)
	}
	b := kadm.NewACLs().MaybeTopics(f.topics...).MaybeGroups(f.groups...).MaybeTransactionalIDs(f.transactionalIDs...).
		MaybeClusters(f.cluster).Operations(operations...).ResourcePatternType(kadm.ACLPatternLiteral)
	if f.prefix {
		b.ResourcePatternType(kadm.ACLPatternPrefixed)
	}
	if f.deny {
		return b.Deny(principal(user)).DenyHosts(f.host), nil
	}
	return b.Allow(principal(user)).AllowHosts(f.host), nil
}

func principal(name string) string {
	if strings.HasPrefix(name, "Group:") {
		return name
	}
	return "User:" + strings.TrimPrefix(name, "User:")
}

func aclCommand(a *app) *cobra.Command {
	var f aclFlags
	change := func(use, short string, apply func(context.Context, *kadm.Client, *kadm.ACLBuilder) error) *cobra.Command {
		cmd := a.adminCommand(use, short, cobra.ExactArgs(1), func(ctx context.Context, admin *kadm.Client, args []string) error {
			b, err := f.build(args[0])
			if err != nil {
				return err
			}
			return apply(ctx, admin, b)
		})
		f.addTo(cmd)
		return cmd
	}
	add, remove := change("add USER", "Allow or deny operations to a user, or to Group:NAME", a.addACLs), change("delete USER", "Delete what the same flags would add", a.deleteACLs)
	add.Example = "  sluice acl add billing --topic orders --group billing --operation read"
	a.destructive(remove)
	list := a.adminCommand("list [USER]", "List ACLs", cobra.MaximumNArgs(1), func(ctx context.Context, admin *kadm.Client, users []string) error {
		for i := range users {
			users[i] = principal(users[i])
		}
		rows, err := findACLs(ctx, admin, kadm.NewACLs().AnyResource().Operations().ResourcePatternType(kadm.ACLPatternAny).
			Allow(users...).AllowHosts().Deny(users...).DenyHosts())
		if err != nil {
			return err
		}
		return printRows(a, rows)
	})
	return group("acl", "Manage who may do what", list, add, remove)
}

type aclRow struct {
	Principal  string `json:"principal"`
	Permission string `json:"permission"`
	Operation  string `json:"operation"`
	Resource   string `json:"resource"`
	Name       string `json:"name"`
	Pattern    string `json:"pattern"`
	Host       string `json:"host"`
}

func findACLs(ctx context.Context, admin *kadm.Client, b *kadm.ACLBuilder) (rows []aclRow, err error) {
	word := func(s fmt.Stringer) string { return strings.ReplaceAll(strings.ToLower(s.String()), "_", "-") }
	results, err := admin.DescribeACLs(ctx, b)
	for _, r := range results {
		err = cmp.Or(err, refused("ACLs", r.Err, r.ErrMessage))
		for _, d := range r.Described {
			rows = append(rows, aclRow{d.Principal, word(d.Permission), word(d.Operation), word(d.Type), d.Name, word(d.Pattern), d.Host})
		}
	}
	slices.SortFunc(rows, func(x, y aclRow) int { return cmp.Compare(fmt.Sprint(x), fmt.Sprint(y)) })
	return slices.Compact(rows), err
}

func (a *app) addACLs(ctx context.Context, admin *kadm.Client, b *kadm.ACLBuilder) error {
	results, err := admin.CreateACLs(ctx, b)
	for _, r := range results {
		err = cmp.Or(err, refused("ACL on "+printable(r.Name), r.Err, r.ErrMessage))
	}
	if err == nil {
		a.say("Added %d ACL(s).", len(results))
	}
	return err
}

func (a *app) deleteACLs(ctx context.Context, admin *kadm.Client, b *kadm.ACLBuilder) error {
	rows, err := findACLs(ctx, admin, b)
	if err == nil && len(rows) == 0 {
		err = refused("ACLs", kerr.ResourceNotFound, "none matches")
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(printRows(a, rows), a.confirm("Delete these ACLs?")); err != nil {
		return err
	}
	results, err := admin.DeleteACLs(ctx, b)
	for _, r := range results {
		err = cmp.Or(err, refused("ACLs", r.Err, r.ErrMessage))
		for _, d := range r.Deleted {
			err = cmp.Or(err, refused("ACL on "+printable(d.Name), d.Err, d.ErrMessage))
		}
	}
	return err
}
