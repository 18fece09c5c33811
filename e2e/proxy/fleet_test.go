package proxy

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/e2e/harness"
)

const adminPassword = "a long enough password"

func as(user, password string) kgo.Opt {
	return kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism())
}

func TestPolicyOnAFakeCluster(t *testing.T) {
	t.Parallel()
	testPolicy(t, startFake(t).ListenAddrs(), true)
}

// testPolicy sets a user, ACLs and a quota on one gateway, and uses them on two. regexes
// says that the cluster has the groups in which a member can subscribe by one.
func testPolicy(t *testing.T, brokers []string, regexes bool) {
	const rate, recordBytes, password = 100_000, 2000, "the tenant's password"
	options := inFrontOf(brokers, "SLUICE_ADMIN_PASSWORD="+adminPassword)
	first, second := harness.Start(t, options), harness.Start(t, options)
	ctx, root, user := harness.Context(t), first.Kafka(t, manual, as("admin", adminPassword)), unique("user")
	admin, open, closed := kadm.NewClient(root), newTopic(t, root, 3), newTopic(t, root, 1)
	check(t, root.ProduceSync(ctx, numbered(closed, 1, 0, 1)...).FirstErr())

	altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
	check(t, errors.Join(err, altered.Error()))
	_, err = admin.CreateACLs(ctx, kadm.NewACLs().Allow("User:"+user).Topics(open).Groups(user).
		ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead, kadm.OpWrite))
	check(t, err)
	_, err = admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &user}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: rate}},
	}})
	check(t, err)

	harness.Eventually(t, "the other gateway to know the user and its rights", func() bool {
		c := second.Kafka(t, manual, as(user, password))
		defer c.Close()
		return c.Ping(ctx) == nil && c.ProduceSync(ctx, numbered(open, 1, 0, 1)...).FirstErr() == nil
	})
	tenant := second.Kafka(t, manual, as(user, password))
	if err := tenant.ProduceSync(ctx, numbered(closed, 1, 0, 1)...).FirstErr(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Fatalf("a write without the right got %v", err)
	}

	if regexes {
		regexKeepsToRights(t, tenant, user, open)
	}

	flood, stop := context.WithCancel(ctx)
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	var written [2]atomic.Int64
	for i, gateway := range []*harness.Server{first, second} {
		c := gateway.Kafka(t, manual, as(user, password), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
		for range 8 { // Enough that the cluster's latency is not the limit.
			writers.Go(func() {
				for flood.Err() == nil {
					if c.ProduceSync(flood, &kgo.Record{Topic: open, Partition: int32(i), Value: make([]byte, recordBytes)}).FirstErr() == nil {
						written[i].Add(recordBytes)
					}
				}
			})
		}
	}
	// A busy machine can keep the writers below the quota for a while, but nothing may take them far above it.
	harness.Eventually(t, "both writers to start", func() bool { return min(written[0].Load(), written[1].Load()) > rate })
	harness.Eventually(t, "the pair to write at the quota", func() bool {
		began, from := time.Now(), [2]int64{written[0].Load(), written[1].Load()}
		time.Sleep(5 * time.Second)
		share := func(i int) float64 { return float64(written[i].Load()-from[i]) / time.Since(began).Seconds() / rate }
		total := share(0) + share(1)
		t.Logf("the gateways let through %.2f and %.2f of the quota", share(0), share(1))
		if total > 1.5 {
			t.FailNow()
		}
		return math.Abs(total-1) <= 0.15
	})
}

// The cluster matches a regex with the gateway's rights, so it must never see this one.
func regexKeepsToRights(t *testing.T, tenant *kgo.Client, user, open string) {
	ctx := harness.Context(t)
	join := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	join.Group, join.MemberID, join.RebalanceTimeoutMillis = user, "AAAAAAAAAAAAAAAAAAAAAw", 60_000
	join.SubscribedTopicRegex, join.Topics = new(".*"), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	var assigned []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic
	harness.Eventually(t, "an assignment", func() bool {
		resp, err := join.RequestWith(ctx, tenant)
		check(t, err)
		refusal := kerr.ErrorForCode(resp.ErrorCode)
		if kerr.IsRetriable(refusal) { // A new cluster's coordinator is not ready at once.
			return false
		}
		check(t, refusal)
		join.MemberEpoch = resp.MemberEpoch
		if resp.Assignment != nil {
			assigned = resp.Assignment.Topics
		}
		return len(assigned) > 0
	})
	topics, err := kadm.NewClient(tenant).ListTopics(ctx, open)
	check(t, err)
	equal(t, "the assigned topics", fmt.Sprint(len(assigned), kadm.TopicID(assigned[0].TopicID)), fmt.Sprint(1, topics[open].ID))
}
