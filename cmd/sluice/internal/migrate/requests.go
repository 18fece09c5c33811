package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

const (
	clientID      = "sluice-migrate"
	timeoutMillis = 30_000
	// patience is how long a request is repeated while the cluster is in trouble.
	patience = 2 * time.Minute
)

// newest holds the last version that each request is written for.
var newest = map[kmsg.Key]int16{
	kmsg.Metadata: 12, kmsg.ListOffsets: 7, kmsg.Fetch: 12, kmsg.Produce: 9, kmsg.InitProducerID: 4, kmsg.ListTransactions: 0,
	kmsg.CreateTopics: 7, kmsg.DescribeConfigs: 4, kmsg.IncrementalAlterConfigs: 1, kmsg.ListConfigResources: 1, kmsg.DescribeLogDirs: 4,
	kmsg.ListGroups: 4, kmsg.OffsetFetch: 7, kmsg.OffsetCommit: 8,
}

// ask repeats a request while it, or what check makes of its response, fails for
// a reason that may pass.
func ask[R kmsg.Response](ctx context.Context, e engine.Engine, req kmsg.Request, check func(R) error) error {
	session := e.Open(engine.Peer{Own: true})
	defer session.Close()
	return askOn(ctx, e, session, req, check)
}

func askOn[R kmsg.Response](ctx context.Context, e engine.Engine, s engine.Session, req kmsg.Request, check func(R) error) error {
	key := kmsg.Key(req.Key())
	if req.SetVersion(min(newest[key], e.Versions().APIs[key].Max)); !e.Versions().Serves(key, req.GetVersion()) {
		return fmt.Errorf("the cluster serves no usable version of %s", key.Name())
	}
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, time.Second) {
		r, err := engine.Call(ctx, s, clientID, req)
		if err == nil {
			err = check(r.Response.(R))
			if !engine.Passing(err) {
				return err
			}
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s: %w", key.Name(), err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// The timestamps that ask for a partition's two ends.
const (
	earliest = -2
	latest   = -1
)

// offsetAt asks for one end of a partition, as a reader of committed records sees it if stable is set.
func offsetAt(ctx context.Context, e engine.Engine, p *partition, timestamp int64, stable bool) (offset int64, err error) {
	req := &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: p.topic.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.index, CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}
	if stable {
		req.IsolationLevel = 1
	}
	err = ask(ctx, e, req, func(resp *kmsg.ListOffsetsResponse) error {
		offset = resp.Topics[0].Partitions[0].Offset
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
	return offset, err
}

func describeConfigs(ctx context.Context, e engine.Engine, kind kmsg.ConfigResourceType, name string) (configs []kmsg.DescribeConfigsResponseResourceConfig, err error) {
	req := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
	err = ask(ctx, e, req, func(resp *kmsg.DescribeConfigsResponse) error {
		configs = resp.Resources[0].Configs
		return engine.Explained(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
	})
	return configs, err
}

// alterConfigs sets configs, and puts those whose value is nil back to their defaults.
func alterConfigs(ctx context.Context, e engine.Engine, kind kmsg.ConfigResourceType, name string, configs map[string]*string) error {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for name, value := range configs {
		change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: value}
		if value == nil {
			change.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		resource.Configs = append(resource.Configs, change)
	}
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	return ask(ctx, e, req, func(resp *kmsg.IncrementalAlterConfigsResponse) error {
		return engine.Explained(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
	})
}

func allTopics(ctx context.Context, e engine.Engine) (topics []kmsg.MetadataResponseTopic, err error) {
	err = ask(ctx, e, &kmsg.MetadataRequest{}, func(resp *kmsg.MetadataResponse) error {
		topics = resp.Topics
		return nil
	})
	return topics, err
}

func initProducer(ctx context.Context, e engine.Engine, transactionalID *string) (id int64, epoch int16, err error) {
	req := &kmsg.InitProducerIDRequest{TransactionalID: transactionalID, TransactionTimeoutMillis: 1, ProducerID: -1, ProducerEpoch: -1}
	err = ask(ctx, e, req, func(resp *kmsg.InitProducerIDResponse) error {
		id, epoch = resp.ProducerID, resp.ProducerEpoch
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	return id, epoch, err
}
