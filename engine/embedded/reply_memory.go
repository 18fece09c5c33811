package embedded

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What a reply takes for each thing that it lists, built and then encoded.
const (
	listedPartitionBytes = 300
	listedTopicBytes     = 500
	listedConfigBytes    = 400
	listedProducerBytes  = 150
	configsPerResource   = 40
)

// One reply lists at most these, since a request can name one thing many times.
const (
	maxListedConfigs   = 400_000
	maxListedProducers = 500_000
)

func (c *call) reserve(bytes int, wait bool) bool {
	reserve := c.session.peer.Reserve
	return reserve == nil || bytes == 0 || reserve(bytes, wait)
}

// replyBytes estimates the replies that can be far larger than their requests.
// Fetch and DescribeProducers find theirs out as they go.
func (c *call) replyBytes() (bytes int) {
	switch req := c.Body.(type) {
	case *kmsg.MetadataRequest:
		if len(req.Topics) == 0 && (req.Topics == nil || req.Version == 0) {
			return c.catalog.listedBytes()
		}
		for _, named := range req.Topics {
			t := c.catalog.identified(named.TopicID)
			if named.Topic != nil && t == nil {
				t = c.catalog.named(*named.Topic)
			}
			if t != nil {
				bytes += len(t.Logs) * listedPartitionBytes
			}
		}
		return min(bytes, c.catalog.listedBytes())
	case *kmsg.DescribeLogDirsRequest, *kmsg.DescribeTopicPartitionsRequest, *kmsg.ElectLeadersRequest, *kmsg.ListConfigResourcesRequest:
		return c.catalog.listedBytes()
	case *kmsg.DescribeConfigsRequest:
		return min(len(req.Resources)*configsPerResource, maxListedConfigs) * listedConfigBytes
	case *kmsg.ListGroupsRequest:
		return c.groups.ListingBytes()
	case *kmsg.DescribeGroupsRequest:
		return c.groups.MemberBytes(req.Groups)
	case *kmsg.ConsumerGroupDescribeRequest:
		return c.groups.MemberBytes(req.Groups)
	case *kmsg.ShareGroupDescribeRequest:
		return c.groups.MemberBytes(req.GroupIDs)
	case *kmsg.OffsetFetchRequest:
		return c.groups.OffsetBytes(fetchedWhole(req))
	}
	return 0
}

// fetchedWhole returns the groups for which a request wants every offset.
func fetchedWhole(req *kmsg.OffsetFetchRequest) (groups []string) {
	if req.Version < 8 && req.Topics == nil {
		return []string{req.Group}
	}
	for _, g := range req.Groups {
		if g.Topics == nil {
			groups = append(groups, g.Group)
		}
	}
	return groups
}

func (c *catalog) listedBytes() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.byID)*listedTopicBytes + c.partitions*listedPartitionBytes
}
