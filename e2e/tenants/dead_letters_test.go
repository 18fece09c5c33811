package tenants

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/engine/api"
)

func (s server) setGroupConfig(user, group, name, value string) error {
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}}
	return kerr.ErrorForCode(must(req.RequestWith(harness.Context(s.t), s.kafka(user))).Resources[0].ErrorCode)
}

func (s server) deadLetterTopic(user, group string) string {
	req := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group, ConfigNames: []string{api.DeadLetterConfig},
	}}}
	return *must(req.RequestWith(harness.Context(s.t), s.kafka(user))).Resources[0].Configs[0].Value
}

func TestDeadLettersStayInTheirTenant(t *testing.T) {
	t.Parallel()
	s := start(t, nil, "acme", "globex")
	for _, owner := range []string{"acme", "globex"} {
		configs := map[string]*string{"errors.deadletterqueue.group.enable": kadm.StringPtr("true")}
		must(s.admin(owner).CreateTopic(harness.Context(t), 1, 1, configs, "dlq.jobs"))
	}
	s.run("acme", "user set bob")
	s.run("acme", "acl add bob --operation alter-configs --group workers")
	equal(t, s.setGroupConfig("bob", "workers", api.DeadLetterConfig, "dlq.jobs"), kerr.TopicAuthorizationFailed)
	for _, user := range []string{"acme", "admin"} {
		equal(t, s.setGroupConfig(user, "workers", api.DeadLetterConfig, " __sluice_state"), kerr.InvalidConfig)
	}
	check(t, s.setGroupConfig("admin", "acme.workers", api.DeadLetterConfig, "globex.dlq.jobs"))
	equal(t, s.deadLetterTopic("acme", "workers"), "")
	check(t, s.setGroupConfig("acme", "workers", api.DeadLetterConfig, "globex.dlq.jobs"))
	equal(t, s.deadLetterTopic("admin", "acme.workers"), "acme.globex.dlq.jobs")
	check(t, s.setGroupConfig("bob", "workers", api.DeadLetterConfig, ""))
	equal(t, s.deadLetterTopic("admin", "acme.workers"), "")

	s.run("acme", "acl add bob --operation write --topic dlq.jobs")
	check(t, s.setGroupConfig("bob", "workers", api.DeadLetterConfig, "dlq.jobs"))
	check(t, s.setGroupConfig("bob", "workers", "errors.deadletterqueue.copy.record.enable", "true"))
	equal(t, s.deadLetterTopic("bob", "workers"), "dlq.jobs")
	s.write("acme", "jobs", "poison")
	s.startQueue("acme", "workers", "jobs")
	s.run("admin", "tenant set acme --max-stored-bytes 100")
	worker := s.kafka("acme", kgo.ShareGroup("workers"), kgo.ConsumeTopics("jobs"))
	harness.Poll(t, worker, 1)[0].Ack(kgo.AckReject)
	check(t, worker.FlushAcks(harness.Context(t)))
	harness.Eventually(t, "the letter waits for room", func() bool { return strings.Contains(s.Log(), "dead letters could not be written") })
	equal(t, must(s.admin("acme").ListEndOffsets(harness.Context(t), "dlq.jobs"))["dlq.jobs"][0].Offset, 0)
	s.run("admin", "tenant set acme --max-stored-bytes 1MiB")
	letter := harness.Poll(t, s.kafka("acme", kgo.ConsumeTopics("dlq.jobs")), 1)[0]
	equal(t, string(letter.Value), "poison")
	headers := map[string]string{}
	for _, h := range letter.Headers {
		headers[h.Key] = string(h.Value)
	}
	equal(t, []string{headers["__dlq.errors.topic"], headers["__dlq.errors.group"]}, "[jobs workers]")
}

func TestADeadLetterTopicThatTheClusterWouldIgnoreIsRefused(t *testing.T) {
	t.Parallel()
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1)))
	t.Cleanup(cluster.Close)
	var prefix, stored atomic.Value
	cluster.ControlKey(kmsg.DescribeConfigs.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		asked := req.(*kmsg.DescribeConfigsRequest).Resources[0]
		if asked.ResourceType != kmsg.ConfigResourceTypeBroker || prefix.Load() == nil {
			return nil, nil, false
		}
		return &kmsg.DescribeConfigsResponse{Version: req.GetVersion(), Resources: []kmsg.DescribeConfigsResponseResource{{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName,
			Configs: []kmsg.DescribeConfigsResponseResourceConfig{{Name: "errors.deadletterqueue.topic.name.prefix", Value: new(prefix.Load().(string))}},
		}}}, nil, true
	})
	s := start(t, cluster.ListenAddrs(), "acme")
	cluster.ControlKey(kmsg.IncrementalAlterConfigs.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		stored.Store(*req.(*kmsg.IncrementalAlterConfigsRequest).Resources[0].Configs[0].Value)
		return &kmsg.IncrementalAlterConfigsResponse{Version: req.GetVersion(), Resources: make([]kmsg.IncrementalAlterConfigsResponseResource, 1)}, nil, true
	})
	prefix.Store("dlq.")
	equal(t, s.setGroupConfig("acme", "workers", api.DeadLetterConfig, "dlq.jobs"), kerr.InvalidConfig)
	equal(t, stored.Load(), nil)
	prefix.Store("")
	check(t, s.setGroupConfig("acme", "workers", api.DeadLetterConfig, "dlq.jobs"))
	equal(t, stored.Load(), "acme.dlq.jobs")
}
