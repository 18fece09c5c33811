package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/typed"
)

func topicCommand(a *app) *cobra.Command {
	list := a.kafkaCommand("list [TOPIC...]", "List topics, with their partitions and sizes", cobra.ArbitraryArgs, a.listTopics)
	describe := a.kafkaCommand("describe TOPIC...", "Show the offsets and size of each partition", cobra.MinimumNArgs(1), a.describeTopics)
	grow := a.adminCommand("grow TOPIC PARTITIONS", "Add partitions, up to a new total", cobra.ExactArgs(2), a.growTopic)
	remove := a.adminCommand("delete TOPIC...", "Delete topics and their records", cobra.MinimumNArgs(1), a.deleteTopics)
	configure, trim := a.topicConfigCommand(), a.trimCommand()
	a.destructive(remove, trim)
	a.byRegex(list, describe, trim, remove)
	a.completeWith(topicNames, list, describe, grow, trim, remove, configure)
	return group("topic", "Create, inspect and delete topics", list, a.createTopicCommand(), describe, configure, grow, trim, remove)
}

func (a *app) createTopicCommand() *cobra.Command {
	var partitions int32
	var replicas int16
	var settings []string
	var mayExist bool
	cmd := a.adminCommand("create TOPIC...", "Create topics", cobra.MinimumNArgs(1), func(ctx context.Context, admin *kadm.Client, names []string) error {
		configs, err := topicConfigs(settings)
		if err != nil {
			return err
		}
		created, err := admin.CreateTopics(ctx, partitions, replicas, configs, names...)
		for _, t := range created.Sorted() {
			if mayExist && errors.Is(t.Err, kerr.TopicAlreadyExists) {
				a.say("Topic %s exists, and is left as it is.", t.Topic)
				continue
			}
			err = errors.Join(err, refused("topic "+printable(t.Topic), t.Err, t.ErrMessage))
			if t.Err == nil {
				a.say("Created topic %s with %d partition(s).", t.Topic, t.NumPartitions)
			}
		}
		return err
	})
	cmd.Flags().Int32VarP(&partitions, "partitions", "p", -1, "number of partitions; -1 is the server's default")
	cmd.Flags().Int16Var(&replicas, "replicas", -1, "replication factor; -1 is the server's default")
	cmd.Flags().StringArrayVarP(&settings, "config", "c", nil, "a topic config, as `name=value`, such as retention.ms=7d or retention.bytes=1GiB; may be repeated")
	cmd.Flags().BoolVar(&mayExist, "if-not-exists", false, "leave a topic that exists as it is, and do not fail")
	return cmd
}

// topicConfigs parses NAME=VALUE arguments, in which times and sizes may have units.
func topicConfigs(args []string) (map[string]*string, error) {
	configs, err := pairs(args)
	for name, value := range configs {
		if *value, err = typed.Config(name, *value); err != nil {
			return nil, Usage(err)
		}
	}
	return configs, err
}

func (a *app) topicConfigCommand() *cobra.Command {
	type row struct {
		Name    string  `json:"name"`
		Value   *string `json:"value"`
		Default bool    `json:"default"`
	}
	var unset []string
	var all bool
	run := func(ctx context.Context, admin *kadm.Client, args []string) error {
		set, err := topicConfigs(args[1:])
		if err != nil {
			return err
		}
		subject := "topic " + printable(args[0])
		var changes []kadm.AlterConfig
		for name, value := range set {
			changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: value})
		}
		for _, name := range unset {
			changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
		}
		if len(changes) > 0 {
			altered, err := admin.AlterTopicConfigs(ctx, changes, args[0])
			for _, t := range altered {
				err = cmp.Or(err, refused(subject, t.Err, t.ErrMessage))
			}
			if err != nil {
				return err
			}
		}
		described, err := admin.DescribeTopicConfigs(ctx, args[0])
		var rows []row
		for _, t := range described {
			err = cmp.Or(err, refused(subject, t.Err, t.ErrMessage))
			for _, c := range t.Configs {
				if own := c.Source == kmsg.ConfigSourceDynamicTopicConfig; own || all {
					rows = append(rows, row{c.Key, c.Value, !own})
				}
			}
		}
		if err != nil {
			return err
		}
		slices.SortFunc(rows, func(x, y row) int { return cmp.Compare(x.Name, y.Name) })
		return printRows(a, rows)
	}
	cmd := a.adminCommand("config TOPIC [NAME=VALUE...]", "Show or change a topic's configs", cobra.MinimumNArgs(1), run)
	cmd.Flags().StringSliceVar(&unset, "unset", nil, "`names` to put back to their defaults")
	cmd.Flags().BoolVar(&all, "all", false, "show the defaults too")
	return cmd
}

func (a *app) growTopic(ctx context.Context, admin *kadm.Client, args []string) error {
	total, err := strconv.ParseUint(args[1], 10, 31)
	if err != nil {
		return usagef("%q is not a number of partitions", args[1])
	}
	grown, err := admin.UpdatePartitions(ctx, int(total), args[0])
	if err = cmp.Or(err, refused("topic "+printable(args[0]), grown[args[0]].Err, grown[args[0]].ErrMessage)); err == nil {
		a.say("Topic %s has %d partitions.", args[0], total)
	}
	return err
}

func (a *app) deleteTopics(ctx context.Context, admin *kadm.Client, args []string) error {
	names, err := a.chosenTopics(ctx, admin, args)
	if err != nil {
		return err
	}
	if err := a.confirm("Delete %s, with every record?", printable(strings.Join(names, ", "))); err != nil {
		return err
	}
	deleted, err := admin.DeleteTopics(ctx, names...)
	for _, t := range deleted.Sorted() {
		err = errors.Join(err, refused("topic "+printable(t.Topic), t.Err, t.ErrMessage))
		if t.Err == nil {
			a.say("Deleted topic %s.", t.Topic)
		}
	}
	return err
}
