package engine

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// clientVersions lists the versions that a Client's requests are written for. They
// give topics by name. The transactional ones stop short of KIP-890's second flow,
// which changes the epoch at every commit: the native replies have no way to report
// that. A request that is not listed goes at version 0.
var clientVersions = map[kmsg.Key]kafkawire.Range{
	kmsg.Produce:                 {Min: 3, Max: 9},
	kmsg.Fetch:                   {Min: 4, Max: 12},
	kmsg.ListOffsets:             {Min: 2, Max: 7},
	kmsg.Metadata:                {Min: 4, Max: 12},
	kmsg.CreateTopics:            {Min: 5, Max: 7},
	kmsg.DeleteTopics:            {Min: 1, Max: 5},
	kmsg.CreatePartitions:        {Min: 0, Max: 3},
	kmsg.DeleteRecords:           {Min: 0, Max: 2},
	kmsg.DescribeConfigs:         {Min: 1, Max: 4},
	kmsg.IncrementalAlterConfigs: {Min: 0, Max: 1},
	kmsg.ListConfigResources:     {Min: 1, Max: 1},
	kmsg.DescribeLogDirs:         {Min: 1, Max: 4},
	kmsg.OffsetCommit:            {Min: 5, Max: 9},
	kmsg.OffsetFetch:             {Min: 7, Max: 7},
	kmsg.OffsetDelete:            {Min: 0, Max: 0},
	kmsg.ListGroups:              {Min: 0, Max: 4},
	kmsg.DeleteGroups:            {Min: 0, Max: 2},
	kmsg.ConsumerGroupHeartbeat:  {Min: 1, Max: 1},
	kmsg.ShareGroupHeartbeat:     {Min: 1, Max: 1},
	kmsg.ShareFetch:              {Min: 2, Max: 2},
	kmsg.ShareAcknowledge:        {Min: 2, Max: 2},
	kmsg.InitProducerID:          {Min: 3, Max: 4},
	kmsg.DescribeProducers:       {Min: 0, Max: 0},
	kmsg.ListTransactions:        {Min: 0, Max: 0},
	kmsg.AddPartitionsToTxn:      {Min: 0, Max: 3},
	kmsg.AddOffsetsToTxn:         {Min: 0, Max: 3},
	kmsg.TxnOffsetCommit:         {Min: 3, Max: 3},
	kmsg.EndTxn:                  {Min: 0, Max: 3},
}

// UnsupportedError says that an engine serves no version of a request that would do.
type UnsupportedError struct {
	Key     kmsg.Key
	Version int16
}

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("this needs Kafka's %s request at version %d, which the engine does not serve", e.Key.Name(), e.Version)
}

// SetVersion gives req the highest version that suits both sides, unless it already
// has one. Its error is an *UnsupportedError.
func (c *Client) SetVersion(req kmsg.Request) error {
	key, version := kmsg.Key(req.Key()), req.GetVersion()
	served, ok := c.Engine.Versions().APIs[key]
	if version == 0 {
		written := clientVersions[key]
		version = max(min(written.Max, served.Max), written.Min)
	}
	if !ok || !served.Contains(version) {
		return &UnsupportedError{key, version}
	}
	req.SetVersion(version)
	return nil
}
