package embedded

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// The kinds of endpoint that DescribeCluster can ask about (KIP-919).
const (
	brokerEndpoint     = 1
	controllerEndpoint = 2
)

func (c *call) describeCluster(req *kmsg.DescribeClusterRequest) (*kmsg.DescribeClusterResponse, error) {
	resp, self := kmsg.NewPtrDescribeClusterResponse(), c.session.peer.Advertised
	if req.Version >= 1 && req.EndpointType != brokerEndpoint {
		code := kerr.UnsupportedEndpointType
		if req.EndpointType == controllerEndpoint {
			code = kerr.MismatchedEndpointType
		}
		resp.ErrorCode, resp.ErrorMessage = code.Code, new("this address is a broker's, and there is no other kind")
		return resp, nil
	}
	resp.ClusterID, resp.ControllerID = c.versions.ClusterID, c.node.id
	resp.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: c.node.id, Host: self.Host, Port: self.Port}}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations
	}
	return resp, nil
}

// describeQuorum gives the leader epoch, which rises at each start or takeover. There is
// no log of metadata, so the offsets are 0.
func (c *call) describeQuorum(req *kmsg.DescribeQuorumRequest) (*kmsg.DescribeQuorumResponse, error) {
	return engine.Quorum{NodeID: c.node.id, Self: c.session.peer.Advertised, Epoch: c.leaderEpoch()}.Describe(req), nil
}
