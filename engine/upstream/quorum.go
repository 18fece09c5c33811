package upstream

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
)

// describeQuorum shows the cluster's quorum as the one node. Health checks call it, so
// a quorum without a leader is an error here too. A cluster may have no quorum, or
// hide it from the gateway's account. It is then enough that a broker answers.
func (c *call) describeQuorum(req *kmsg.DescribeQuorumRequest) (*kmsg.DescribeQuorumResponse, error) {
	var theirs *kmsg.DescribeQuorumResponse
	ours := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: kafkawire.MetadataTopic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}}
	err := firstThatWorks(c.ctx, c.brokers.live(), always, func(b *broker) (err error) {
		ctx, cancel := context.WithTimeout(c.ctx, answerTimeout)
		defer cancel()
		return b.with(ctx, c.session, func(conn *conn) error {
			if _, served := conn.serves[kmsg.DescribeQuorum]; served {
				theirs, err = ask[*kmsg.DescribeQuorumResponse](conn, c.ClientID, ours)
			} else {
				_, err = ask[*kmsg.ApiVersionsResponse](conn, c.ClientID, new(kmsg.ApiVersionsRequest))
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	quorum := engine.Quorum{NodeID: engine.NodeID, Self: c.session.peer.Advertised}
	var code int16
	if theirs != nil {
		code = theirs.ErrorCode
	}
	if theirs != nil && len(theirs.Topics) > 0 && len(theirs.Topics[0].Partitions) > 0 {
		log := theirs.Topics[0].Partitions[0]
		code, quorum.Epoch, quorum.HighWatermark = cmp.Or(code, log.ErrorCode), log.LeaderEpoch, log.HighWatermark
	}
	if engine.Retriable(kerr.ErrorForCode(code)) {
		return &kmsg.DescribeQuorumResponse{ErrorCode: code, ErrorMessage: new("the cluster's quorum is not answering")}, nil
	}
	return quorum.Describe(req), nil
}
