package quota

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
)

// UsageTopic carries what each gateway has let through. A record's key is the
// gateway's random id. Its value is usageFormat, and then a list of report as JSON.
const UsageTopic = engine.ReservedPrefix + "usage"

const (
	usageFormat = 1
	// shareInterval is below the shortest burst, so that a bucket hears of the
	// others' use before it has filled up again.
	shareInterval = 100 * time.Millisecond
	// Use that could not be passed on within sharePatience is dropped. Charged
	// later, it would stop a tenant for as long as the outage had lasted.
	sharePatience    = 3 * time.Second
	usagePoll        = time.Second
	reportsPerRecord = 200
	usageClientID    = "sluice-quotas"
)

// report is how much one bucket has been charged since the last.
type report struct {
	Quota  string     `json:"quota"`
	Tenant string     `json:"tenant"`
	Used   [2]float64 `json:"used"`
}

// fleet shares a Table's use with the other gateways of a cluster.
type fleet struct {
	table  *Table
	engine engine.Engine
	id     []byte
	// next is the offset to read from, as of followed.
	next     int64
	followed time.Time
}

// Share makes the quotas hold for all the gateways on e together, until stop is
// called. While the cluster cannot carry the reports, each gateway allows the
// whole of every quota.
func (t *Table) Share(e engine.Engine, logger *slog.Logger) (stop func()) {
	f := &fleet{table: t, engine: e, id: []byte(rand.Text())}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.repeat(ctx, shareInterval, f.publish, logger.With("direction", "out")) })
	running.Go(func() { f.repeat(ctx, 0, f.follow, logger.With("direction", "in")) })
	return func() {
		cancel()
		running.Wait()
	}
}

// repeat runs step while any quota is set, and logs a failure that lasts.
func (f *fleet) repeat(ctx context.Context, interval time.Duration, step func(context.Context, engine.Session) error, logger *slog.Logger) {
	session := f.engine.Open(engine.Peer{Own: true})
	defer func() { session.Close() }()
	worked, reported := time.Now(), false
	for ctx.Err() == nil {
		var err error
		pause := shareInterval
		if f.table.any.Load() {
			limited, cancel := context.WithTimeout(ctx, sharePatience)
			if err = step(limited, session); err == nil {
				pause = interval
			}
			cancel()
		}
		if err == nil {
			worked, reported = time.Now(), false
		} else {
			session.Close()
			session = f.engine.Open(engine.Peer{Own: true})
			if !reported && time.Since(worked) > 2*sharePatience {
				reported = true
				logger.Warn("cannot share quota usage through "+UsageTopic+"; each gateway allows the whole of every quota", "error", err)
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// call makes a request at the highest version up to newest.
func call[R kmsg.Response](ctx context.Context, e engine.Engine, s engine.Session, req kmsg.Request, newest int16) (resp R, err error) {
	req.SetVersion(min(newest, e.Versions().APIs[kmsg.Key(req.Key())].Max))
	r, err := engine.Call(ctx, s, usageClientID, req)
	if err != nil {
		return resp, err
	}
	return r.Response.(R), nil
}

// unshared returns what has been charged here since the last call.
func (t *Table) unshared() (reports []report) {
	t.mu.Lock()
	buckets := slices.Collect(maps.Values(t.buckets))
	t.mu.Unlock()
	for _, b := range buckets {
		b.mu.Lock()
		grown := [2]float64{b.used[Kafka] - b.shared[Kafka], b.used[Native] - b.shared[Native]}
		b.shared = b.used
		b.mu.Unlock()
		if grown != [2]float64{} {
			reports = append(reports, report{b.kind.String(), b.tenant.key(), grown})
		}
	}
	return reports
}

func (f *fleet) publish(ctx context.Context, s engine.Session) error {
	for reports := range slices.Chunk(f.table.unshared(), reportsPerRecord) {
		encoded, err := json.Marshal(reports)
		if err != nil {
			return err
		}
		record := kafkawire.Record{Timestamp: time.Now().UnixMilli(), Key: f.id, Value: append([]byte{usageFormat}, encoded...)}
		resp, err := call[*kmsg.ProduceResponse](ctx, f.engine, s, &kmsg.ProduceRequest{Acks: 1, TimeoutMillis: 1000, Topics: []kmsg.ProduceRequestTopic{{
			Topic: UsageTopic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: kafkawire.BuildBatch(nil, kafkawire.NoProducer, record)}},
		}}}, 9)
		if err == nil {
			err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) follow(ctx context.Context, s engine.Session) (err error) {
	if time.Since(f.followed) > sharePatience {
		if f.next, err = f.findEnd(ctx, s); err != nil {
			return err
		}
	}
	req, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.FetchOffset, wanted.PartitionMaxBytes = f.next, 4<<20
	req.ReplicaID, req.SessionEpoch, req.MinBytes, req.MaxWaitMillis = -1, -1, 1, int32(usagePoll.Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{{Topic: UsageTopic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	resp, err := call[*kmsg.FetchResponse](ctx, f.engine, s, req, 12)
	if err != nil {
		return err
	}
	fetched := &resp.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(fetched.ErrorCode); err != nil {
		return err
	}
	f.next, err = kafkawire.Visible(fetched, f.next, 8<<20, func(r kafkawire.Record) bool {
		var reports []report
		// A format that is not ours is from a newer gateway, which is no reason to stop.
		if bytes.Equal(r.Key, f.id) || len(r.Value) == 0 || r.Value[0] != usageFormat || json.Unmarshal(r.Value[1:], &reports) != nil {
			return true
		}
		for _, report := range reports {
			if kind, known := kindNamed(report.Quota, Kind.String); known {
				f.table.Absorb(kind, report.Tenant, report.Used)
			}
		}
		return true
	})
	if err == nil {
		f.followed = time.Now()
	}
	return err
}

// findEnd creates the topic if it is missing.
func (f *fleet) findEnd(ctx context.Context, s engine.Session) (int64, error) {
	resp, err := call[*kmsg.ListOffsetsResponse](ctx, f.engine, s, &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: UsageTopic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}},
	}}}, 7)
	if err != nil {
		return -1, err
	}
	end := resp.Topics[0].Partitions[0]
	if err = kerr.ErrorForCode(end.ErrorCode); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return end.Offset, err
	}
	created, err := call[*kmsg.CreateTopicsResponse](ctx, f.engine, s, &kmsg.CreateTopicsRequest{TimeoutMillis: 2000, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: UsageTopic, NumPartitions: 1, ReplicationFactor: -1, Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "cleanup.policy", Value: new("delete")}, {Name: "retention.ms", Value: new("600000")}, {Name: "segment.bytes", Value: new("16777216")},
		},
	}}}, 7)
	if err != nil {
		return -1, err
	}
	return 0, engine.Explained(created.Topics[0].ErrorCode, created.Topics[0].ErrorMessage)
}
