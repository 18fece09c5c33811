package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c check) describeCluster(req *kmsg.DescribeClusterRequest) {
	forward(c, req, func(resp *kmsg.DescribeClusterResponse) { c.narrowCluster(&resp.ClusterAuthorizedOperations) })
}

func (c check) describeLogDirs(req *kmsg.DescribeLogDirsRequest) {
	if code := c.cluster(describe); code != 0 {
		answer(c, func(resp *kmsg.DescribeLogDirsResponse) { resp.ErrorCode = code })
		return
	}
	forward(c, req, func(resp *kmsg.DescribeLogDirsResponse) {
		for i := range resp.Dirs {
			resp.Dirs[i].Topics = slices.DeleteFunc(resp.Dirs[i].Topics, func(t kmsg.DescribeLogDirsResponseDirTopic) bool { return c.hidden(t.Topic) })
		}
	})
}

// moved judges a topic whose replicas or leaders a request would move.
func (c check) moved(whole int16, topic string) int16 {
	return unless(whole, func() int16 { return c.unreserved(topic) })
}

func (c check) alterReplicaLogDirs(req *kmsg.AlterReplicaLogDirsRequest) {
	whole, rest := c.cluster(alter), *req
	var refused []kmsg.AlterReplicaLogDirsResponseTopic
	rest.Dirs = each(req.Dirs, func(dir kmsg.AlterReplicaLogDirsRequestDir) kmsg.AlterReplicaLogDirsRequestDir {
		kept, more := sift(dir.Topics, func(t *kmsg.AlterReplicaLogDirsRequestDirTopic) int16 { return c.moved(whole, t.Topic) },
			func(t *kmsg.AlterReplicaLogDirsRequestDirTopic, code int16) kmsg.AlterReplicaLogDirsResponseTopic {
				return kmsg.AlterReplicaLogDirsResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p int32) kmsg.AlterReplicaLogDirsResponseTopicPartition {
					return kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: p, ErrorCode: code}
				})}
			})
		dir.Topics, refused = kept, append(refused, more...)
		return dir
	})
	forwardUnless(c, whole, &rest, len(rest.Dirs), 0, func(resp *kmsg.AlterReplicaLogDirsResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func (c check) electLeaders(req *kmsg.ElectLeadersRequest) {
	whole := c.cluster(alter)
	kept, refused := sift(req.Topics, func(t *kmsg.ElectLeadersRequestTopic) int16 { return c.moved(whole, t.Topic) },
		func(t *kmsg.ElectLeadersRequestTopic, code int16) kmsg.ElectLeadersResponseTopic {
			return kmsg.ElectLeadersResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p int32) kmsg.ElectLeadersResponseTopicPartition {
				return kmsg.ElectLeadersResponseTopicPartition{Partition: p, ErrorCode: code, ErrorMessage: explain(code)}
			})}
		})
	rest := *req
	rest.Topics = kept
	forwardUnless(c, whole, &rest, len(kept), len(refused), func(resp *kmsg.ElectLeadersResponse) {
		if whole != 0 {
			resp.ErrorCode = whole
		}
		if req.Topics == nil {
			resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.ElectLeadersResponseTopic) bool { return c.hidden(t.Topic) })
		}
		resp.Topics = append(resp.Topics, refused...)
	})
}

func (c check) alterReassignments(req *kmsg.AlterPartitionAssignmentsRequest) {
	whole := c.cluster(alter)
	kept, refused := sift(req.Topics, func(t *kmsg.AlterPartitionAssignmentsRequestTopic) int16 { return c.moved(whole, t.Topic) },
		func(t *kmsg.AlterPartitionAssignmentsRequestTopic, code int16) kmsg.AlterPartitionAssignmentsResponseTopic {
			return kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.AlterPartitionAssignmentsRequestTopicPartition) kmsg.AlterPartitionAssignmentsResponseTopicPartition {
				return kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: code, ErrorMessage: explain(code)}
			})}
		})
	rest := *req
	rest.Topics = kept
	forwardUnless(c, whole, &rest, len(kept), len(refused), func(resp *kmsg.AlterPartitionAssignmentsResponse) {
		if whole != 0 {
			resp.ErrorCode, resp.ErrorMessage = whole, explain(whole)
		}
		resp.Topics = append(resp.Topics, refused...)
	})
}

func (c check) listReassignments(req *kmsg.ListPartitionReassignmentsRequest) {
	if code := c.cluster(describe); code != 0 {
		answer(c, func(resp *kmsg.ListPartitionReassignmentsResponse) {
			resp.ErrorCode, resp.ErrorMessage = code, explain(code)
		})
		return
	}
	forward(c, req, func(resp *kmsg.ListPartitionReassignmentsResponse) {
		resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.ListPartitionReassignmentsResponseTopic) bool { return c.hidden(t.Topic) })
	})
}
