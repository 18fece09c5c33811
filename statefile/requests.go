package statefile

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/engine"
)

// Server is the way to a server, with the caller's login.
type Server struct {
	Kafka *kgo.Client
	// Registry is nil to leave schemas out.
	Registry *sr.Client
}

// batchSize keeps requests and their replies well within the server's limits.
const batchSize = 200

// tenancyBatchSize is the most that a request about tenants or members may name.
const tenancyBatchSize = 16

func batchSizeFor(kind kmsg.ConfigResourceType) int {
	if kind == kmsg.ConfigResourceTypeTopic {
		return batchSize
	}
	return tenancyBatchSize
}

// refusalOf returns a Kafka error in the server's own words, or nil.
func refusalOf(code int16, message *string) error {
	typed := kerr.TypedErrorForCode(code)
	switch {
	case typed == nil:
		return nil
	case message == nil || *message == "":
		return typed
	}
	return engine.Errorf(typed, "%s (%s)", *message, typed.Message)
}

func isDenied(err error) bool {
	return errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.TopicAuthorizationFailed)
}

type described = kmsg.DescribeConfigsResponseResource

// describe asks about resources of one kind. configs names those that are described only on request.
func (s Server) describe(ctx context.Context, kind kmsg.ConfigResourceType, names []string, configs ...string) (found []described, _ error) {
	for batch := range slices.Chunk(names, batchSizeFor(kind)) {
		req := kmsg.NewPtrDescribeConfigsRequest()
		req.IncludeSynonyms = true
		for _, name := range batch {
			req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name, ConfigNames: configs})
		}
		resp, err := req.RequestWith(ctx, s.Kafka)
		if err != nil {
			return nil, err
		}
		found = append(found, resp.Resources...)
	}
	return found, nil
}

// record is a tenant, a member or a user's limits, as package tenancy describes them.
type record struct {
	settings settings
	facts    map[string]string
}

// records is describe for those. The empty name stands for all.
func (s Server) records(ctx context.Context, kind kmsg.ConfigResourceType, names []string, configs ...string) (byName[record], error) {
	found, err := s.describe(ctx, kind, names, configs...)
	all := byName[record]{}
	for _, d := range found {
		if err := refusalOf(d.ErrorCode, d.ErrorMessage); err != nil {
			return nil, err
		}
		r := record{settings{}, map[string]string{}}
		for _, c := range d.Configs {
			if c.ReadOnly {
				r.facts[c.Name] = *c.Value
			} else {
				r.settings[c.Name] = setting{value: *c.Value}
			}
		}
		all[d.ResourceName] = r
	}
	return all, err
}

// alter edits resources of one kind, and returns the refusals.
func (s Server) alter(ctx context.Context, kind kmsg.ConfigResourceType, changes byName[edits], validateOnly bool) (byName[error], error) {
	var resources []kmsg.IncrementalAlterConfigsRequestResource
	for name, changed := range changes.sorted() {
		r := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
		for config, value := range changed.sorted() {
			op := kmsg.IncrementalAlterConfigOpSet
			if value == nil {
				op = kmsg.IncrementalAlterConfigOpDelete
			}
			r.Configs = append(r.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: config, Op: op, Value: value})
		}
		resources = append(resources, r)
	}
	refusals := byName[error]{}
	for batch := range slices.Chunk(resources, batchSizeFor(kind)) {
		req := &kmsg.IncrementalAlterConfigsRequest{Resources: batch, ValidateOnly: validateOnly}
		resp, err := req.RequestWith(ctx, s.Kafka)
		if err != nil {
			return nil, err
		}
		for _, r := range resp.Resources {
			if err := refusalOf(r.ErrorCode, r.ErrorMessage); err != nil {
				refusals[r.ResourceName] = err
			}
		}
	}
	return refusals, nil
}
