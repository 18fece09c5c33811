package embedded

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/store/disk"
)

// A search may read a batch as a stream for seconds, so it must not take what producers wait for.
func TestSearchByTimeTakesNoCodecSlot(t *testing.T) {
	e, err := Open(disk.NewMem(), DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	client := &engine.Client{Engine: e}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	create := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}}
	_, err = engine.Ask(ctx, client, create, func(resp *kmsg.CreateTopicsResponse) error { return kerr.ErrorForCode(resp.Topics[0].ErrorCode) })
	if err != nil {
		t.Fatal(err)
	}

	for range cap(e.codecSlots) {
		e.codecSlots <- struct{}{}
	}
	context.AfterFunc(ctx, func() { <-e.codecSlots }) // This lets a search that does wait come to an end.
	search := &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: 1, CurrentLeaderEpoch: -1}},
	}}}
	_, err = engine.Ask(ctx, client, search, func(resp *kmsg.ListOffsetsResponse) error {
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
	if err != nil || ctx.Err() != nil {
		t.Errorf("the search waited for a slot, or failed: %v", err)
	}
}
