package group

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// code is the wire form of an error that may be nil.
func code(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}

// problem is an error for the APIs that carry a message beside the code.
type problem struct {
	err     *kerr.Error
	message string
}

func problemf(err *kerr.Error, format string, args ...any) *problem {
	return &problem{err, fmt.Sprintf(format, args...)}
}

// refusal returns a response that refuses everything that resp answers, and
// tells nothing else. It may reuse resp.
func refusal(resp kmsg.Response, err *kerr.Error) kmsg.Response {
	switch r := resp.(type) {
	case *kmsg.JoinGroupResponse:
		return joinAt(r.Version, joinError("", err))
	case *kmsg.SyncGroupResponse:
		return &kmsg.SyncGroupResponse{Version: r.Version, ErrorCode: err.Code}
	case *kmsg.HeartbeatResponse:
		r.ErrorCode = err.Code
	case *kmsg.LeaveGroupResponse:
		r.ErrorCode, r.Members = err.Code, nil
	case *kmsg.ConsumerGroupHeartbeatResponse:
		return &kmsg.ConsumerGroupHeartbeatResponse{Version: r.Version, ErrorCode: err.Code}
	case *kmsg.ListGroupsResponse:
		r.ErrorCode, r.Groups = err.Code, nil
	case *kmsg.OffsetDeleteResponse:
		r.ErrorCode, r.Topics = err.Code, nil
	case *kmsg.OffsetCommitResponse:
		for _, t := range r.Topics {
			for i := range t.Partitions {
				t.Partitions[i].ErrorCode = err.Code
			}
		}
	case *kmsg.TxnOffsetCommitResponse:
		for _, t := range r.Topics {
			for i := range t.Partitions {
				t.Partitions[i].ErrorCode = err.Code
			}
		}
	case *kmsg.OffsetFetchResponse:
		refuseFetch(r, err)
	case *kmsg.DeleteGroupsResponse:
		for i, g := range r.Groups {
			r.Groups[i] = kmsg.DeleteGroupsResponseGroup{Group: g.Group, ErrorCode: err.Code}
		}
	case *kmsg.DescribeGroupsResponse:
		for i, g := range r.Groups {
			r.Groups[i] = kmsg.NewDescribeGroupsResponseGroup()
			r.Groups[i].Group, r.Groups[i].ErrorCode = g.Group, err.Code
		}
	case *kmsg.ConsumerGroupDescribeResponse:
		for i, g := range r.Groups {
			r.Groups[i] = kmsg.NewConsumerGroupDescribeResponseGroup()
			r.Groups[i].Group, r.Groups[i].ErrorCode = g.Group, err.Code
		}
	default:
		panic(fmt.Sprintf("group: no refusal for %T", resp))
	}
	return resp
}
