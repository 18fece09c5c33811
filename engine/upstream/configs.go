package upstream

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

var (
	nodeName = strconv.Itoa(engine.NodeID)

	// shownSettings are the broker configs that say how topics, groups and
	// transactions behave. Others may hold addresses, paths or rules for logins.
	shownSettings = regexp.MustCompile(`^(log\.(cleaner|cleanup|flush|index|message|retention|roll|segment)\..*|(compression|group|offsets?|producer\.id|transaction|transactional)\..*|` +
		`(node|broker)\.id|process\.roles|remote\.log\.storage\.system\.enable|` +
		`auto\.create\.topics\.enable|default\.replication\.factor|delete\.topic\.enable|errors\.deadletterqueue\..*|fetch\.max\.bytes|inter\.broker\.protocol\.version|` +
		`message\.max\.bytes|min\.insync\.replicas|num\.partitions|unclean\.leader\.election\.enable)$`)

	// brokerCounts are the broker configs that say how many brokers are needed.
	brokerCounts = regexp.MustCompile(`^min\.insync\.replicas$|\.(replication\.factor|min\.isr)$`)

	onlyOnTheCluster = "a gateway serves the configs of topics and groups, and shows those of broker " + nodeName + "; use the cluster itself for the rest"
)

func isAlterable(kind kmsg.ConfigResourceType) bool {
	return kind == kmsg.ConfigResourceTypeTopic || kind == kmsg.ConfigResourceTypeGroupConfig
}

// describeConfigs lets whichever broker answers stand for ours.
func (c *call) describeConfigs(req *kmsg.DescribeConfigsRequest) (resp *kmsg.DescribeConfigsResponse, err error) {
	type (
		Q = kmsg.DescribeConfigsRequestResource
		A = kmsg.DescribeConfigsResponseResource
	)
	kept, refused := sift(req.Resources, func(r Q) bool {
		return isAlterable(r.ResourceType) || r.ResourceType == kmsg.ConfigResourceTypeBroker && (r.ResourceName == "" || r.ResourceName == nodeName)
	}, func(r Q) A {
		return A{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: kerr.InvalidRequest.Code, ErrorMessage: &onlyOnTheCluster}
	})
	err = firstThatWorks(c.ctx, c.brokers.live(), always, func(b *broker) error {
		sent := *req
		sent.Resources = mapped(kept, func(r Q) Q {
			if r.ResourceType == kmsg.ConfigResourceTypeBroker && r.ResourceName != "" {
				r.ResourceName = strconv.Itoa(int(b.id))
			}
			return r
		})
		resp, err = forward[*kmsg.DescribeConfigsResponse](c, b, &sent)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range resp.Resources {
		r := &resp.Resources[i]
		if r.ResourceType != kmsg.ConfigResourceTypeBroker {
			continue
		}
		if r.ResourceName != "" {
			r.ResourceName = nodeName
		}
		r.Configs = slices.DeleteFunc(r.Configs, func(e kmsg.DescribeConfigsResponseResourceConfig) bool { return !shownSettings.MatchString(e.Name) })
		for j := range r.Configs {
			showAsOurs(&r.Configs[j])
		}
	}
	resp.Resources = append(resp.Resources, refused...)
	return resp, nil
}

// showAsOurs makes a real broker's config that of the one broker. Health checks, such as
// Micronaut's, call a cluster down if it lists fewer brokers than these configs ask for.
func showAsOurs(config *kmsg.DescribeConfigsResponseResourceConfig) {
	config.ReadOnly = true
	switch {
	case config.Value == nil:
		return
	case config.Name == "node.id" || config.Name == "broker.id":
		config.Value = &nodeName
	case config.Name == "process.roles":
		config.Value = new("broker,controller")
	case brokerCounts.MatchString(config.Name):
		config.Value = new("1")
	default:
		return
	}
	for i := range config.ConfigSynonyms {
		config.ConfigSynonyms[i].Value = config.Value
	}
}

func (c *call) alterConfigs(req *kmsg.AlterConfigsRequest) (*kmsg.AlterConfigsResponse, error) {
	type (
		Q = kmsg.AlterConfigsRequestResource
		A = kmsg.AlterConfigsResponseResource
	)
	sent := *req
	var refused []A
	sent.Resources, refused = sift(req.Resources, func(r Q) bool { return isAlterable(r.ResourceType) }, func(r Q) A {
		return A{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: kerr.InvalidRequest.Code, ErrorMessage: &onlyOnTheCluster}
	})
	resp, err := command[*kmsg.AlterConfigsResponse](c, &sent)
	if err == nil {
		resp.Resources = append(resp.Resources, refused...)
	}
	return resp, err
}

func (c *call) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) (*kmsg.IncrementalAlterConfigsResponse, error) {
	type (
		Q = kmsg.IncrementalAlterConfigsRequestResource
		A = kmsg.IncrementalAlterConfigsResponseResource
	)
	sent := *req
	var refused []A
	sent.Resources, refused = sift(req.Resources, func(r Q) bool { return isAlterable(r.ResourceType) }, func(r Q) A {
		return A{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: kerr.InvalidRequest.Code, ErrorMessage: &onlyOnTheCluster}
	})
	resp, err := command[*kmsg.IncrementalAlterConfigsResponse](c, &sent)
	if err == nil {
		resp.Resources = append(resp.Resources, refused...)
	}
	return resp, err
}

func (c *call) listConfigResources(req *kmsg.ListConfigResourcesRequest) (*kmsg.ListConfigResourcesResponse, error) {
	type A = kmsg.ListConfigResourcesResponseConfigResource
	resp, err := query[*kmsg.ListConfigResourcesResponse](c, req)
	if err != nil {
		return nil, err
	}
	const broker = int8(kmsg.ConfigResourceTypeBroker)
	hadBroker := slices.ContainsFunc(resp.ConfigResources, func(r A) bool { return r.Type == broker })
	resp.ConfigResources = slices.DeleteFunc(resp.ConfigResources, func(r A) bool { return !isAlterable(kmsg.ConfigResourceType(r.Type)) })
	if hadBroker {
		resp.ConfigResources = append(resp.ConfigResources, A{Name: nodeName, Type: broker})
	}
	return resp, nil
}
