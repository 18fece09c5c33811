package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

func quotaCommand(a *app) *cobra.Command {
	set := a.adminCommand("set ENTITY KEY=VALUE...", "Set quotas", cobra.MinimumNArgs(2), a.setQuotas)
	set.Long = "Set quotas, per second. The keys are producer_byte_rate, consumer_byte_rate, request_rate, request_percentage,\n" +
		"controller_mutation_rate and connection_creation_rate.\n\n" + entityHelp
	set.Example = "  sluice quota set user=billing producer_byte_rate=10MiB"
	remove := a.adminCommand("delete ENTITY KEY...", "Remove quotas", cobra.MinimumNArgs(2), a.deleteQuotas)
	remove.Long = "Remove quotas.\n\n" + entityHelp
	a.destructive(remove)
	return group("quota", "Manage rate limits", a.adminCommand("list", "List quotas", cobra.NoArgs, a.listQuotas), set, remove)
}

func (a *app) listQuotas(ctx context.Context, admin *kadm.Client, _ []string) error {
	type row struct {
		Entity string  `json:"entity"`
		Key    string  `json:"key"`
		Value  float64 `json:"value"`
	}
	described, err := admin.DescribeClientQuotas(ctx, false, nil)
	if err != nil {
		return err
	}
	var rows []row
	for _, d := range described {
		for _, v := range d.Values {
			rows = append(rows, row{formatEntity(d.Entity), v.Key, v.Value})
		}
	}
	slices.SortFunc(rows, func(x, y row) int { return cmp.Or(cmp.Compare(x.Entity, y.Entity), cmp.Compare(x.Key, y.Key)) })
	return printRows(a, rows)
}

func alterQuotas(ctx context.Context, admin *kadm.Client, entity string, ops []kadm.AlterClientQuotaOp) error {
	altered, err := admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{Entity: parseEntity(entity), Ops: ops}})
	for _, r := range altered {
		err = cmp.Or(err, refused("quota of "+printable(entity), r.Err, r.ErrMessage))
	}
	return err
}

func (a *app) setQuotas(ctx context.Context, admin *kadm.Client, args []string) error {
	values, err := pairs(args[1:])
	if err != nil {
		return err
	}
	var ops []kadm.AlterClientQuotaOp
	for key, typed := range values {
		value, err := parseAmount(key, *typed)
		if err != nil {
			return err
		}
		ops = append(ops, kadm.AlterClientQuotaOp{Key: key, Value: value})
	}
	return alterQuotas(ctx, admin, args[0], ops)
}

func (a *app) deleteQuotas(ctx context.Context, admin *kadm.Client, args []string) error {
	var ops []kadm.AlterClientQuotaOp
	for _, key := range args[1:] {
		ops = append(ops, kadm.AlterClientQuotaOp{Key: key, Remove: true})
	}
	if err := a.confirm("Remove %s from %s?", printable(strings.Join(args[1:], ", ")), printable(args[0])); err != nil {
		return err
	}
	return alterQuotas(ctx, admin, args[0], ops)
}
