package embedded

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The engine keeps no ACLs. It answers as Kafka does without an authorizer,
// which is how consoles learn that none are enforced.
var errNoACLs = refuse(kerr.SecurityDisabled, "this server does not enforce ACLs")

func (c *call) describeACLs(*kmsg.DescribeACLsRequest) (*kmsg.DescribeACLsResponse, error) {
	return &kmsg.DescribeACLsResponse{ErrorCode: codeOf(errNoACLs), ErrorMessage: messageOf(errNoACLs)}, nil
}

func (c *call) createACLs(req *kmsg.CreateACLsRequest) (*kmsg.CreateACLsResponse, error) {
	resp := kmsg.NewPtrCreateACLsResponse()
	for range req.Creations {
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: codeOf(errNoACLs), ErrorMessage: messageOf(errNoACLs)})
	}
	return resp, nil
}

func (c *call) deleteACLs(req *kmsg.DeleteACLsRequest) (*kmsg.DeleteACLsResponse, error) {
	resp := kmsg.NewPtrDeleteACLsResponse()
	for range req.Filters {
		resp.Results = append(resp.Results, kmsg.DeleteACLsResponseResult{ErrorCode: codeOf(errNoACLs), ErrorMessage: messageOf(errNoACLs)})
	}
	return resp, nil
}
