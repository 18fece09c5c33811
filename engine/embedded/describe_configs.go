package embedded

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/kafkawire"
)

// maxRepeats keeps a small request from asking for a huge reply.
const maxRepeats = 16

// resource is something that has configs.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// resourceKinds are the kinds that Kafka knows. The last two have nothing here.
var resourceKinds = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeGroupConfig,
	kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics,
}

func errResourceKind(kind kmsg.ConfigResourceType) error {
	return engine.Errorf(kerr.InvalidRequest, "only topics, brokers and groups have configs here, and resource type %d has none", kind)
}

var errNoGroupName = engine.Errorf(kerr.InvalidRequest, "a group's configs need its name")

func (c *call) describeConfigs(req *kmsg.DescribeConfigsRequest) (*kmsg.DescribeConfigsResponse, error) {
	var unknownKind error
	for _, r := range req.Resources {
		if !slices.Contains(resourceKinds, r.ResourceType) {
			unknownKind = errResourceKind(r.ResourceType)
		}
	}
	resp, mentions, listed := kmsg.NewPtrDescribeConfigsResponse(), map[resource]int{}, 0
	for _, r := range req.Resources {
		var entries []settings.Entry
		wanted, err := resource{r.ResourceType, r.ResourceName}, unknownKind
		mentions[wanted]++
		if mentions[wanted] > maxRepeats {
			err = engine.Errorf(kerr.InvalidRequest, "the request names this resource more than %d times", maxRepeats)
		}
		if listed >= maxListedConfigs {
			err = engine.Errorf(kerr.InvalidRequest, "one reply lists at most %d configs; ask for fewer resources", maxListedConfigs)
		}
		if err == nil {
			entries, err = c.configEntries(wanted)
		}
		answer := kmsg.DescribeConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: codeOf(err), ErrorMessage: messageOf(err),
		}
		for _, e := range entries {
			if len(r.ConfigNames) > 0 && !slices.Contains(r.ConfigNames, e.Name) {
				continue
			}
			if !req.IncludeSynonyms {
				e.ConfigSynonyms = nil
			}
			if !req.IncludeDocumentation {
				e.Documentation = nil
			}
			answer.Configs = append(answer.Configs, e)
		}
		resp.Resources, listed = append(resp.Resources, answer), listed+len(answer.Configs)
	}
	return resp, nil
}

func (e *Engine) configEntries(r resource) ([]settings.Entry, error) {
	broker := e.configs.ofBroker()
	switch r.kind {
	case kmsg.ConfigResourceTypeTopic:
		t, err := e.findTopic(r.name)
		if err != nil {
			return nil, err
		}
		return broker.DescribeTopic(t.Config), nil
	case kmsg.ConfigResourceTypeBroker:
		if r.name == "" {
			return broker.DescribeCluster(), nil
		}
		if err := e.checkBrokerName(r.name); err != nil {
			return nil, err
		}
		return broker.DescribeNode(), nil
	case kmsg.ConfigResourceTypeGroupConfig:
		if r.name == "" {
			return nil, errNoGroupName
		}
		return broker.DescribeGroup(e.configs.ofGroup(r.name)), nil
	}
	return nil, errResourceKind(r.kind)
}

// findTopic tells a name that no topic could have from one that none has.
func (e *Engine) findTopic(name string) (*topic, error) {
	if t := e.catalog.named(name); t != nil {
		return t, nil
	}
	if err := kafkawire.CheckTopicName(name); err != nil {
		return nil, engine.Errorf(kerr.InvalidTopicException, "%v", err)
	}
	return nil, kerr.UnknownTopicOrPartition
}

// listConfigResources lists nothing at v0, which asks for client metrics alone.
func (c *call) listConfigResources(req *kmsg.ListConfigResourcesRequest) (*kmsg.ListConfigResourcesResponse, error) {
	resp := kmsg.NewPtrListConfigResourcesResponse()
	for _, kind := range req.ResourceTypes {
		if !slices.Contains(resourceKinds, kmsg.ConfigResourceType(kind)) {
			resp.ErrorCode = kerr.UnsupportedVersion.Code
			return resp, nil
		}
	}
	list := func(kind kmsg.ConfigResourceType, names ...string) {
		if req.Version > 0 && (len(req.ResourceTypes) == 0 || slices.Contains(req.ResourceTypes, int8(kind))) {
			for _, name := range names {
				resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
			}
		}
	}
	list(kmsg.ConfigResourceTypeGroupConfig, c.configs.groupNames()...)
	list(kmsg.ConfigResourceTypeBroker, c.node.name)
	list(kmsg.ConfigResourceTypeTopic, c.catalog.names()...)
	return resp, nil
}
