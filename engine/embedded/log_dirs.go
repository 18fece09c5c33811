package embedded

import (
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// logDir is the one log directory, by the absolute name that Kafka's tools expect.
func (e *Engine) logDir() string {
	dir := e.fs.Path(".")
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

func (c *call) describeLogDirs(req *kmsg.DescribeLogDirsRequest) (*kmsg.DescribeLogDirsResponse, error) {
	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = c.logDir()
	if disk, ok := c.fs.(interface {
		Space() (total, free int64, err error)
	}); ok {
		if total, free, err := disk.Space(); err == nil {
			dir.TotalBytes, dir.UsableBytes = total, free
		} else {
			dir.ErrorCode = codeOf(err)
		}
	}
	wanted := map[partitionKey]bool{}
	for _, t := range req.Topics {
		for _, partition := range t.Partitions {
			wanted[partitionKey{topic: t.Topic, partition: partition}] = true
		}
	}
	for _, t := range c.catalog.all() {
		described := kmsg.DescribeLogDirsResponseDirTopic{Topic: t.Name}
		for i, l := range t.Logs {
			if req.Topics == nil || wanted[partitionKey{topic: t.Name, partition: int32(i)}] {
				described.Partitions = append(described.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: int32(i), Size: l.Size()})
			}
		}
		if described.Partitions != nil {
			dir.Topics = append(dir.Topics, described)
		}
	}
	return &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{dir}}, nil
}

// alterReplicaLogDirs can only leave a partition where it is.
func (c *call) alterReplicaLogDirs(req *kmsg.AlterReplicaLogDirsRequest) (*kmsg.AlterReplicaLogDirsResponse, error) {
	resp, own := kmsg.NewPtrAlterReplicaLogDirsResponse(), c.logDir()
	for _, dir := range req.Dirs {
		for _, rt := range dir.Topics {
			answers := kmsg.AlterReplicaLogDirsResponseTopic{Topic: rt.Topic}
			for _, partition := range rt.Partitions {
				_, err := c.catalog.named(rt.Topic).log(partition)
				if dir.Dir != own {
					err = kerr.LogDirNotFound
				}
				answers.Partitions = append(answers.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: partition, ErrorCode: codeOf(err)})
			}
			resp.Topics = append(resp.Topics, answers)
		}
	}
	return resp, nil
}
