package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// config takes every kind of resource but topics and groups for the cluster's.
func (c check) config(op kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) int16 {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.topic(op, name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.group(op, name)
	}
	return c.cluster(op)
}

func (c check) describeConfigs(req *kmsg.DescribeConfigsRequest) {
	kept, refused := sift(req.Resources, func(r *kmsg.DescribeConfigsRequestResource) int16 {
		return c.config(describeConfigs, r.ResourceType, r.ResourceName)
	}, func(r *kmsg.DescribeConfigsRequestResource, code int16) kmsg.DescribeConfigsResponseResource {
		return kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: code, ErrorMessage: explain(code)}
	})
	rest := *req
	rest.Resources = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.DescribeConfigsResponse) { resp.Resources = append(resp.Resources, refused...) })
}

func (c check) alterConfigs(req *kmsg.AlterConfigsRequest) {
	kept, refused := sift(req.Resources, func(r *kmsg.AlterConfigsRequestResource) int16 {
		return c.config(alterConfigs, r.ResourceType, r.ResourceName)
	}, func(r *kmsg.AlterConfigsRequestResource, code int16) kmsg.AlterConfigsResponseResource {
		return kmsg.AlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: code, ErrorMessage: explain(code)}
	})
	rest := *req
	rest.Resources = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.AlterConfigsResponse) { resp.Resources = append(resp.Resources, refused...) })
}

func (c check) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) {
	kept, refused := sift(req.Resources, func(r *kmsg.IncrementalAlterConfigsRequestResource) int16 {
		return c.config(alterConfigs, r.ResourceType, r.ResourceName)
	}, func(r *kmsg.IncrementalAlterConfigsRequestResource, code int16) kmsg.IncrementalAlterConfigsResponseResource {
		return kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: code, ErrorMessage: explain(code)}
	})
	rest := *req
	rest.Resources = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.IncrementalAlterConfigsResponse) { resp.Resources = append(resp.Resources, refused...) })
}

func (c check) listConfigResources(req *kmsg.ListConfigResourcesRequest) {
	if code := c.cluster(describeConfigs); code != 0 {
		answer(c, func(resp *kmsg.ListConfigResourcesResponse) { resp.ErrorCode = code })
		return
	}
	forward(c, req, func(resp *kmsg.ListConfigResourcesResponse) {
		resp.ConfigResources = slices.DeleteFunc(resp.ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool {
			resource := topicResource
			if kind := kmsg.ConfigResourceType(r.Type); kind == kmsg.ConfigResourceTypeGroupConfig {
				resource = groupResource
			} else if kind != kmsg.ConfigResourceTypeTopic {
				return false
			}
			return !c.rights.Allows(describe, resource, r.Name) && !c.rights.Allows(describeConfigs, resource, r.Name)
		})
	})
}
