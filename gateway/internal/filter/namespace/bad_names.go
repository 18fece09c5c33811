package namespace

import (
	"fmt"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/kafkawire"
)

// emptyNames has the requests in which Kafka refuses an empty name of some kind. With
// the prefix, the engine would take it.
var emptyNames = map[kmsg.ACLResourceType]map[kmsg.Key]*kerr.Error{
	api.Group: {
		kmsg.JoinGroup:               kerr.InvalidGroupID,
		kmsg.SyncGroup:               kerr.InvalidGroupID,
		kmsg.Heartbeat:               kerr.InvalidGroupID,
		kmsg.LeaveGroup:              kerr.InvalidGroupID,
		kmsg.OffsetDelete:            kerr.InvalidGroupID,
		kmsg.TxnOffsetCommit:         kerr.InvalidGroupID,
		kmsg.ConsumerGroupDescribe:   kerr.InvalidGroupID,
		kmsg.ConsumerGroupHeartbeat:  kerr.InvalidRequest,
		kmsg.ShareGroupHeartbeat:     kerr.InvalidRequest,
		kmsg.ShareGroupDescribe:      kerr.InvalidGroupID,
		kmsg.AlterShareGroupOffsets:  kerr.InvalidGroupID,
		kmsg.DeleteShareGroupOffsets: kerr.InvalidGroupID,
		kmsg.DescribeConfigs:         kerr.InvalidRequest,
		kmsg.AlterConfigs:            kerr.InvalidRequest,
		kmsg.IncrementalAlterConfigs: kerr.InvalidRequest,
	},
	api.TransactionalID: {
		kmsg.InitProducerID:       kerr.InvalidRequest,
		kmsg.AddPartitionsToTxn:   kerr.InvalidRequest,
		kmsg.AddOffsetsToTxn:      kerr.InvalidRequest,
		kmsg.TxnOffsetCommit:      kerr.InvalidRequest,
		kmsg.EndTxn:               kerr.InvalidRequest,
		kmsg.DescribeTransactions: kerr.InvalidRequest,
	},
	api.Topic: {
		kmsg.AlterConfigs:            kerr.InvalidRequest,
		kmsg.IncrementalAlterConfigs: kerr.InvalidRequest,
	},
}

func refuse(code *kerr.Error, format string, args ...any) api.Refusal {
	return api.Refusal{Code: code.Code, Message: new(fmt.Sprintf(format, args...))}
}

// judgeName refuses the names that the prefix would make legal or too long, and
// those about which the engine would complain in terms of the full name.
func (sp space) judgeName(key kmsg.Key, name api.Name) api.Refusal {
	if name.Text == nil || name.Kind == api.Cluster {
		return api.Refusal{}
	}
	short := *name.Text
	if key == kmsg.CreateTopics {
		return sp.judgeNewTopic(short)
	}
	if room := math.MaxInt16 - len(sp.Prefix()) - len(illegalMark); len(short) > room {
		return refuse(kerr.InvalidRequest, "a name has at most %d bytes in this tenant", room)
	}
	if key == kmsg.ConsumerGroupHeartbeat || key == kmsg.ShareGroupHeartbeat { // There, a blank name counts as empty.
		short = strings.TrimSpace(short)
	}
	if short == "" && emptyNames[name.Kind][key] != nil {
		return refuse(emptyNames[name.Kind][key], "the name is empty")
	}
	return api.Refusal{}
}

func (sp space) judgeNewTopic(short string) api.Refusal {
	if room := kafkawire.MaxTopicNameLength - len(sp.Prefix()); len(short) > room {
		return refuse(kerr.InvalidTopicException, "a topic name has at most %d characters in this tenant, and this one has %d", room, len(short))
	}
	if err := kafkawire.CheckTopicName(short); err != nil {
		return refuse(kerr.InvalidTopicException, "%v", err)
	}
	if short == kafkawire.MetadataTopic {
		return refuse(kerr.InvalidRequest, "the name %s is reserved", short)
	}
	return api.Refusal{}
}

// refuseBadNames returns the request without its parts that have bad names, and what
// adds those to the reply. If nothing is left to pass on, it returns the answer.
func (sp space) refuseBadNames(req kmsg.Request) (rest kmsg.Request, addRefusals func(kmsg.Response), answer kmsg.Response) {
	row := api.For(req)
	judge := func(name api.Name) api.Refusal { return sp.judgeName(kmsg.Key(req.Key()), name) }
	firstRefusal := func(req kmsg.Request) (first api.Refusal) {
		row.RequestNames(req, func(name api.Name) {
			if first.Code == 0 {
				first = judge(name)
			}
		})
		return first
	}
	why := firstRefusal(req)
	if why.Code == 0 {
		return req, func(kmsg.Response) {}, nil
	}
	if !row.HasParts() {
		answer = row.Refuse(req, why)
		if join, ok := req.(*kmsg.JoinGroupRequest); ok { // A coordinator's refusals repeat it.
			answer.(*kmsg.JoinGroupResponse).MemberID = join.MemberID
		}
		return nil, nil, answer
	}
	split := row.Split(req, judge)
	if firstRefusal(split.Rest).Code != 0 {
		return nil, nil, row.Refuse(req, why)
	}
	if split.Kept == 0 && req.Key() != kmsg.Metadata.Int16() { // That reply must still list the broker.
		answer = api.EmptyReply(req)
		split.AddRefusals(answer)
		return nil, nil, answer
	}
	return split.Rest, split.AddRefusals, nil
}
