package api

import "github.com/twmb/franz-go/pkg/kmsg"

var describeConfigs = Row{
	size:   listing,
	layout: fields{structs(i8, text, list(text)), i8.from(1), i8.from(3)},
	parts: partsOf(
		listAt(func(req *kmsg.DescribeConfigsRequest) *[]kmsg.DescribeConfigsRequestResource { return &req.Resources },
			func(r *kmsg.DescribeConfigsRequestResource) Name { return configured(r.ResourceType, &r.ResourceName) }),
		listAt(func(resp *kmsg.DescribeConfigsResponse) *[]kmsg.DescribeConfigsResponseResource {
			return &resp.Resources
		},
			func(r *kmsg.DescribeConfigsResponseResource) Name { return configured(r.ResourceType, &r.ResourceName) }),
		refusedLast,
		func(r *kmsg.DescribeConfigsRequestResource, why Refusal) kmsg.DescribeConfigsResponseResource {
			return kmsg.DescribeConfigsResponseResource{
				ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: why.Code, ErrorMessage: why.Message,
			}
		},
	),
	refuse: eachPart,
}

var alterConfigs = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{structs(i8, text, structs(text, text)), i8},
	parts: partsOf(
		listAt(func(req *kmsg.AlterConfigsRequest) *[]kmsg.AlterConfigsRequestResource { return &req.Resources },
			func(r *kmsg.AlterConfigsRequestResource) Name { return configured(r.ResourceType, &r.ResourceName) }),
		listAt(func(resp *kmsg.AlterConfigsResponse) *[]kmsg.AlterConfigsResponseResource { return &resp.Resources },
			func(r *kmsg.AlterConfigsResponseResource) Name { return configured(r.ResourceType, &r.ResourceName) }),
		refusedLast,
		func(r *kmsg.AlterConfigsRequestResource, why Refusal) kmsg.AlterConfigsResponseResource {
			return kmsg.AlterConfigsResponseResource{
				ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: why.Code, ErrorMessage: why.Message,
			}
		},
	),
	refuse: eachPart,
}

var incrementalAlterConfigs = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{structs(i8, text, structs(text, i8, text)), i8},
	parts: partsOf(
		listAt(func(req *kmsg.IncrementalAlterConfigsRequest) *[]kmsg.IncrementalAlterConfigsRequestResource {
			return &req.Resources
		},
			func(r *kmsg.IncrementalAlterConfigsRequestResource) Name {
				return configured(r.ResourceType, &r.ResourceName)
			}),
		listAt(func(resp *kmsg.IncrementalAlterConfigsResponse) *[]kmsg.IncrementalAlterConfigsResponseResource {
			return &resp.Resources
		},
			func(r *kmsg.IncrementalAlterConfigsResponseResource) Name {
				return configured(r.ResourceType, &r.ResourceName)
			}),
		refusedLast,
		func(r *kmsg.IncrementalAlterConfigsRequestResource, why Refusal) kmsg.IncrementalAlterConfigsResponseResource {
			return kmsg.IncrementalAlterConfigsResponseResource{
				ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: why.Code, ErrorMessage: why.Message,
			}
		},
	),
	refuse: eachPart,
}

var listConfigResources = Row{
	size: ordinary,
	inReply: names(func(resp *kmsg.ListConfigResourcesResponse, visit Visitor) {
		for i := range resp.ConfigResources {
			r := &resp.ConfigResources[i]
			visit(configured(kmsg.ConfigResourceType(r.Type), &r.Name))
		}
	}),
	refuse: atTop(func(resp *kmsg.ListConfigResourcesResponse, why Refusal) { resp.ErrorCode = why.Code }),
}
