package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kafkaCommand is adminCommand for requests that kadm does not make.
func (a *app) kafkaCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, *kgo.Client, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		return a.withKafka(cmd, func(ctx context.Context, kafka *kgo.Client) error { return run(ctx, kafka, args) })
	}}
}

// resource is a tenant or a member, as package tenancy describes them.
type resource struct {
	name string
	// configs has all of them, and settings those that can be set.
	configs, settings map[string]string
}

func (r resource) count(config string) int {
	n, _ := strconv.Atoi(r.configs[config]) // One that is missing counts as 0.
	return n
}

func (r resource) flag(config string) bool { return r.configs[config] == "true" }

// describeResources returns the resource of a name, or for "" all of that type.
// configs names those that are described only on request.
func describeResources(ctx context.Context, kafka *kgo.Client, kind kmsg.ConfigResourceType, name string, configs ...string) (found []resource, err error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: configs}}
	resp, err := req.RequestWith(ctx, kafka)
	if err != nil {
		return nil, err
	}
	for _, entry := range resp.Resources {
		if err := worded(entry.ErrorCode, entry.ErrorMessage); err != nil {
			return nil, err
		}
		r := resource{entry.ResourceName, map[string]string{}, map[string]string{}}
		for _, c := range entry.Configs {
			r.configs[c.Name] = *c.Value
			if !c.ReadOnly {
				r.settings[c.Name] = *c.Value
			}
		}
		found = append(found, r)
	}
	return found, nil
}

// alterResource sets configs, and deletes those that are nil.
func alterResource(ctx context.Context, kafka *kgo.Client, kind kmsg.ConfigResourceType, name string, configs map[string]*string) error {
	change := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, config := range slices.Sorted(maps.Keys(configs)) {
		op := kmsg.IncrementalAlterConfigOpSet
		if configs[config] == nil {
			op = kmsg.IncrementalAlterConfigOpDelete
		}
		change.Configs = append(change.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: config, Op: op, Value: configs[config]})
	}
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = append(req.Resources, change)
	resp, err := req.RequestWith(ctx, kafka)
	if err != nil {
		return err
	}
	for _, entry := range resp.Resources {
		if err := worded(entry.ErrorCode, entry.ErrorMessage); err != nil {
			return err
		}
	}
	return nil
}

// worded returns the error for a code, in the server's own words if it gave any.
func worded(code int16, message *string) error {
	err := kerr.TypedErrorForCode(code)
	if err == nil {
		return nil
	}
	if message == nil {
		return err
	}
	return &wordedError{printable(*message) + " (" + err.Message + ")", err}
}
