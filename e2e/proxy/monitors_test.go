//go:build interop

package proxy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

// TestRightsToUnnamedTopicsOnKafka covers what the cluster would do with the gateway's own rights.
func TestRightsToUnnamedTopicsOnKafka(t *testing.T) {
	options := inFrontOf(oracle.Start(t, oracle.Options{}).Addrs(), "SLUICE_ADMIN_PASSWORD="+adminPassword)
	first, second := harness.Start(t, options), harness.Start(t, options)
	ctx, admin := harness.Context(t), kadm.NewClient(first.Kafka(t, as("admin", adminPassword)))
	altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "ann", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: adminPassword}})
	check(t, errors.Join(err, altered.Error(), first.AddTenant(ctx, "acme", adminPassword)))
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:ann").Topics("p-", "__consumer").Groups("g").ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpRead),
		kadm.NewACLs().Deny("User:ann").Topics("p-secret").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll),
	} {
		_, err := admin.CreateACLs(ctx, acl)
		check(t, err)
	}
	client := func(s *harness.Server, user string) *kgo.Client { return s.Kafka(t, as(user, adminPassword)) }
	harness.Eventually(t, "the other gateway to know the denial", func() bool {
		found, err := kadm.NewClient(client(second, "admin")).DescribeACLs(ctx, kadm.NewACLs().Deny().DenyHosts().Topics().Operations().ResourcePatternType(kadm.ACLPatternAny))
		return err == nil && len(found[0].Described) == 1
	})

	t.Run("a regex under ACLs", func(t *testing.T) {
		members := []*kgo.Client{client(first, "ann"), client(second, "ann"), client(first, "ann"), client(second, "ann")}
		sharesNewTopic(t, admin, members, "p-secret")
	})
	t.Run("a regex in a tenant", func(t *testing.T) {
		members := []*kgo.Client{client(first, "acme"), client(second, "acme"), client(first, "acme"), client(second, "acme")}
		sharesNewTopic(t, kadm.NewClient(members[0]), members, "not-p-a")
	})
	t.Run("the offsets topic", func(t *testing.T) {
		for _, group := range []string{"g-open", "hidden"} {
			check(t, admin.CommitAllOffsets(ctx, group, kadm.Offsets{
				"p-a": {0: {Topic: "p-a", At: 1, LeaderEpoch: -1}}, "p-secret": {0: {Topic: "p-secret", At: 2, LeaderEpoch: -1}},
			}))
		}
		all, hers := harness.ShownGroups(t, client(second, "admin")), harness.ShownGroups(t, client(second, "ann"))
		hers = slices.DeleteFunc(hers, func(shown string) bool { return strings.HasPrefix(shown, "g kind ") })
		equal(t, "what admin sees", slices.Contains(all, "hidden p-secret/0 2"), true)
		equal(t, "what ann sees", hers, []string{"g-open p-a/0 1"})
	})
}

// sharesNewTopic has four members subscribe to a regex, and creates a topic for them and one to pass over.
func sharesNewTopic(t *testing.T, admin *kadm.Client, members []*kgo.Client, passedOver string) {
	ctx, most := harness.Context(t), make([]int, len(members))
	requests := make([]*kmsg.ConsumerGroupHeartbeatRequest, len(members))
	for i := range requests {
		requests[i] = &kmsg.ConsumerGroupHeartbeatRequest{
			Group: "g", MemberID: fmt.Sprint("member-", i), RebalanceTimeoutMillis: 60_000,
			SubscribedTopicRegex: new("^(?i:P)-.*$"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}
	}
	beatAll := func() (answered bool) {
		for i, req := range requests {
			resp, err := req.RequestWith(ctx, members[i])
			check(t, err)
			if kerr.IsRetriable(kerr.ErrorForCode(resp.ErrorCode)) {
				return false
			}
			check(t, kerr.ErrorForCode(resp.ErrorCode))
			req.MemberEpoch, req.SubscribedTopicRegex, req.Topics = resp.MemberEpoch, nil, nil
			if resp.Assignment != nil {
				partitions := 0
				for _, topic := range resp.Assignment.Topics {
					partitions += len(topic.Partitions)
				}
				most[i] = max(most[i], partitions)
			}
		}
		return true
	}
	harness.Eventually(t, "the members to join", beatAll)
	created, err := admin.CreateTopics(ctx, 12, -1, nil, passedOver, "p-a")
	check(t, errors.Join(err, created.Error()))
	harness.Eventually(t, "every member to have partitions", func() bool { return beatAll() && !slices.Contains(most, 0) })
	equal(t, "the most that each member had", most, []int{3, 3, 3, 3})
}
