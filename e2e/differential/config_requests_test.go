package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

var (
	thisBroker = resource{kmsg.ConfigResourceTypeBroker, "1"}
	allBrokers = resource{kmsg.ConfigResourceTypeBroker, ""}
)

func (t topic) resource() resource { return resource{kmsg.ConfigResourceTypeTopic, t.name} }

func groupResource(name string) resource { return resource{kmsg.ConfigResourceTypeGroupConfig, name} }

func describeConfigsRequest(r resource, names ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: r.kind, ResourceName: r.name, ConfigNames: names},
	}}
}

func describeConfigs(c *Conversation, r resource, names ...string) {
	Ask(c.Conn, newest(kmsg.DescribeConfigs), describeConfigsRequest(r, names...))
}

func replaceConfigsRequest(r resource, configs ...string) *kmsg.AlterConfigsRequest {
	altered := kmsg.AlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
	for _, config := range configs {
		name, value := splitConfig(config)
		altered.Configs = append(altered.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{altered}}
}

const (
	opSet      = kmsg.IncrementalAlterConfigOpSet
	opDelete   = kmsg.IncrementalAlterConfigOpDelete
	opAppend   = kmsg.IncrementalAlterConfigOpAppend
	opSubtract = kmsg.IncrementalAlterConfigOpSubtract
)

func editConfigsRequest(r resource, op kmsg.IncrementalAlterConfigOp, configs ...string) *kmsg.IncrementalAlterConfigsRequest {
	altered := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
	for _, config := range configs {
		name, value := splitConfig(config)
		altered.Configs = append(altered.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: op, Value: value})
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{altered}}
}

func editConfigs(c *Conversation, r resource, op kmsg.IncrementalAlterConfigOp, configs ...string) {
	Ask(c.Conn, newest(kmsg.IncrementalAlterConfigs), editConfigsRequest(r, op, configs...))
}
