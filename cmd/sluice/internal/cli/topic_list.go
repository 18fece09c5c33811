package cli

import (
	"context"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// byteCount is a number in JSON, and has a unit in a table.
type byteCount int64

func (n byteCount) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(n)), " ", "") }

// sizes has the stored bytes of each partition that the server has measured, by topic.
type sizes map[string]map[int32]byteCount

// measure takes the largest replica of the given partitions, or for nil of all. It needs
// a right that listing topics does not, so a failure leaves the sizes unknown.
func (a *app) measure(ctx context.Context, kafka *kgo.Client, partitions kadm.TopicsSet) sizes {
	found := sizes{}
	if !mayDescribeCluster(ctx, kafka) {
		a.say("Sizes need the right to describe the cluster.")
		return found
	}
	brokers, err := kadm.NewClient(kafka).DescribeAllLogDirs(ctx, partitions)
	for _, dirs := range brokers {
		dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
			if found[p.Topic] == nil {
				found[p.Topic] = map[int32]byteCount{}
			}
			found[p.Topic][p.Partition] = max(found[p.Topic][p.Partition], byteCount(p.Size))
		})
	}
	if err != nil {
		a.say("Sizes are not known: %s", printable(err.Error()))
	}
	return found
}

// mayDescribeCluster keeps each listing by an ordinary user from being a denial in the audit trail.
func mayDescribeCluster(ctx context.Context, kafka *kgo.Client) bool {
	resp, err := (&kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true, EndpointType: 1}).RequestWith(ctx, kafka)
	unknown := err != nil || resp.ErrorCode != 0 || resp.ClusterAuthorizedOperations == math.MinInt32
	return unknown || resp.ClusterAuthorizedOperations&(1<<kmsg.ACLOperationDescribe) != 0
}

// ofTopic is nil unless all of the partitions are measured.
func (s sizes) ofTopic(t kadm.TopicDetail) *byteCount {
	if len(s[t.Topic]) < max(len(t.Partitions), 1) {
		return nil
	}
	var total byteCount
	for _, size := range s[t.Topic] {
		total += size
	}
	return &total
}

func (s sizes) ofPartition(p *partitionLog) *byteCount {
	if size, measured := s[p.end.Topic][p.index]; measured {
		return &size
	}
	return nil
}

func (a *app) listTopics(ctx context.Context, kafka *kgo.Client, args []string) error {
	type row struct {
		Topic      string     `json:"topic"`
		Partitions int        `json:"partitions"`
		Size       *byteCount `json:"size"`
	}
	admin := kadm.NewClient(kafka)
	var names []string
	var err error
	if len(args) > 0 {
		names, err = a.matchingTopics(ctx, admin, args)
	}
	var topics kadm.TopicDetails
	if err == nil && (len(args) == 0 || len(names) > 0) {
		topics, err = admin.ListTopics(ctx, names...)
	}
	if err != nil {
		return err
	}
	var measured sizes
	if len(topics) > 0 {
		measured = a.measure(ctx, kafka, nil)
	}
	var rows []row
	for _, t := range topics.Sorted() {
		if t.Err != nil && len(args) > 0 {
			return refused("topic "+printable(t.Topic), t.Err, "")
		}
		rows = append(rows, row{t.Topic, len(t.Partitions), measured.ofTopic(t)})
	}
	return printRows(a, rows)
}

func (a *app) describeTopics(ctx context.Context, kafka *kgo.Client, args []string) error {
	type row struct {
		Partition int32      `json:"partition"`
		Start     int64      `json:"start"`
		End       int64      `json:"end"`
		Size      *byteCount `json:"size"`
	}
	type rowOfMany struct {
		Topic     string     `json:"topic"`
		Partition int32      `json:"partition"`
		Start     int64      `json:"start"`
		End       int64      `json:"end"`
		Size      *byteCount `json:"size"`
	}
	admin := kadm.NewClient(kafka)
	names, err := a.chosenTopics(ctx, admin, args)
	if err != nil {
		return err
	}
	l, err := openLogs(ctx, kafka, names, nil)
	if err != nil {
		return err
	}
	var partitions kadm.TopicsSet
	for _, p := range l.partitions {
		partitions.Add(p.end.Topic, p.index)
	}
	measured := a.measure(ctx, kafka, partitions)
	var rows []row
	var rowsOfMany []rowOfMany
	for _, p := range l.partitions {
		rows = append(rows, row{p.index, p.first, p.end.Offset, measured.ofPartition(p)})
		rowsOfMany = append(rowsOfMany, rowOfMany{p.end.Topic, p.index, p.first, p.end.Offset, measured.ofPartition(p)})
	}
	if a.regex || len(args) > 1 {
		return printRows(a, rowsOfMany)
	}
	return printRows(a, rows)
}
