// Package deadletters is the filter that refuses a tenant's dead-letter topic which the
// cluster would never write to. A cluster takes any name, and only later drops each letter
// if the name lacks its own prefix for such topics. Behind a tenant's prefix, it nearly always does.
package deadletters

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/internal/lane"
)

const (
	prefixConfig = "errors.deadletterqueue.topic.name.prefix"
	askTimeout   = 10 * time.Second
)

// New returns the filter, or nil for the embedded engine, which knows of tenants.
func New(e engine.Engine, isCluster bool, logger *slog.Logger) *filter.Filter {
	if !isCluster {
		return nil
	}
	return &filter.Filter{Wrap: func(client *filter.Client, next engine.Session) engine.Session {
		return &session{next, client, e, logger}
	}}
}

type session struct {
	engine.Session
	client  *filter.Client
	cluster engine.Engine
	logger  *slog.Logger
}

func (s *session) Submit(r *engine.Request) {
	var topics map[int]string
	switch r.Body.(type) {
	case *kmsg.AlterConfigsRequest, *kmsg.IncrementalAlterConfigsRequest:
		topics = topicsIn(r.Body)
	}
	if len(topics) == 0 || s.client.Tenant() == nil {
		s.Session.Submit(r)
		return
	}
	lane.Go(s.logger, func() { s.submitChecked(r, topics) }, r.Fail)
}

// topicsIn returns the dead-letter topics that a request names, by the index of their resource.
func topicsIn(req kmsg.Request) map[int]string {
	topics := map[int]string{}
	api.DeadLetterTopics(req, func(resource int, value *string) {
		if topic, _ := api.DeadLetterTopic(*value); topic != "" {
			topics[resource] = topic
		}
	})
	return topics
}

func (s *session) submitChecked(r *engine.Request, topics map[int]string) {
	prefix, err := s.askForPrefix()
	why := fmt.Sprintf("the cluster writes dead letters only to topics that start with %q, which this tenant's do not; its operator must set %s to the empty string",
		prefix, prefixConfig)
	if err != nil {
		why = fmt.Sprintf("could not read the cluster's %s, which says whether it would write to this topic: %v", prefixConfig, err)
	}
	resource := -1
	split := api.For(r.Body).Split(r.Body, func(api.Name) api.Refusal {
		resource++
		if topic, named := topics[resource]; named && (err != nil || !strings.HasPrefix(topic, prefix)) {
			return api.Refusal{Code: kerr.InvalidConfig.Code, Message: &why}
		}
		return api.Refusal{}
	})
	rest := *r
	rest.Body = split.Rest
	rest.Done = func(result engine.Result) {
		if result.Response != nil {
			split.AddRefusals(result.Response)
		}
		r.Done(result)
	}
	if split.Kept == 0 {
		rest.Done(engine.Result{Response: api.EmptyReply(r.Body)})
		return
	}
	s.Session.Submit(&rest)
}

// askForPrefix returns "" for a cluster without dead letters, which refuses the group's config itself.
func (s *session) askForPrefix() (prefix string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	client := &engine.Client{Engine: s.cluster, ID: "sluice-dead-letters"}
	defer client.Close()
	req := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(engine.NodeID), ConfigNames: []string{prefixConfig},
	}}}
	_, err = engine.Ask(ctx, client, req, func(resp *kmsg.DescribeConfigsResponse) error {
		for _, broker := range resp.Resources {
			if broker.ErrorCode != 0 {
				return engine.Explained(broker.ErrorCode, broker.ErrorMessage)
			}
			for _, c := range broker.Configs {
				if c.Name == prefixConfig && c.Value != nil {
					prefix = *c.Value
				}
			}
		}
		return nil
	})
	return prefix, err
}
