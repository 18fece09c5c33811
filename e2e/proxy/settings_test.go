package proxy

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

func topicsOnCluster(t *testing.T, brokers []string) []string {
	listed, err := directAdmin(t, brokers).Metadata(harness.Context(t))
	check(t, err)
	return listed.Topics.Names()
}

func TestAutoCreationCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	testNoAutoCreation(t, startFake(t).ListenAddrs())
}

func testNoAutoCreation(t *testing.T, brokers []string) {
	s := harness.Start(t, inFrontOf(brokers, "SLUICE_TOPICS_AUTO_CREATE=false"))
	before, conn := topicsOnCluster(t, brokers), harness.Dial(t, s.Addr)
	for _, version := range []int16{0, 1, 3, 4, 12} {
		resp := conn.Kafka(&kmsg.MetadataRequest{Version: version, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("typo")}}})
		equal(t, "the answer", resp.(*kmsg.MetadataResponse).Topics[0].ErrorCode, kerr.UnknownTopicOrPartition.Code)
	}
	refusal := harness.Native[*nativewire.Error](harness.Dial(t, s.Addr), &nativewire.Publish{Topic: "typo", Value: []byte("v")})
	wantWords(t, refusal.Message, "not found")
	equal(t, "the cluster's topics", topicsOnCluster(t, brokers), before)

	described := conn.Kafka(&kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", ConfigNames: []string{"auto.create.topics.enable"}},
	}})
	for _, c := range described.(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
		equal(t, c.Name, *c.Value, "false")
	}
	roundTrip(t, s)
}

func TestADryRunChangesNothing(t *testing.T) {
	t.Parallel()
	testDryRun(t, startFake(t).ListenAddrs())
}

func testDryRun(t *testing.T, brokers []string) {
	source := harness.Start(t, harness.Options{})
	source.CreateTopic(t, "planned", 2, "min.insync.replicas", "1")
	check(t, source.Stop())
	files, topics := snapshot(t, source.DataDir), topicsOnCluster(t, brokers)
	env := []string{"SLUICE_TOPICS_PARTITIONS=6", "SLUICE_TOPICS_AUTO_CREATE=false", "SLUICE_GROUPS_OFFSET_RETENTION=1h", "SLUICE_CLUSTER_FLEET=dry"}
	got := harness.Run(t, source.Command(t, env, "migrate", "--dry-run", "--data-dir", source.DataDir, "--upstream", brokers[0]), "")
	wantOutcome(t, got, 0, "1 topics, 2 partitions")
	wantWords(t, got.Stdout, "topics.partitions", "groups.offset_retention", "planned: min.insync.replicas=1")
	equal(t, "whether auto_create is named", strings.Contains(got.Stdout, "auto_create"), false)
	equal(t, "the source's files", snapshot(t, source.DataDir), files)
	equal(t, "the cluster's topics", topicsOnCluster(t, brokers), topics)

	harness.Start(t, inFrontOf(brokers)).CreateTopic(t, "planned", 1)
	wantOutcome(t, migrate(t, source, brokers, "--dry-run"), 1, "already has topics named planned")
}

func TestMigrationGivesWayToAClustersLimits(t *testing.T) {
	t.Parallel()
	f, source := startFake(t), harness.Start(t, harness.Options{})
	limitConfigs(f)
	source.CreateTopic(t, "events", 1, "segment.bytes", "2000000", "max.message.bytes", "9000000", "retention.ms", "999999999")
	check(t, source.Kafka(t, manual).ProduceSync(harness.Context(t), numbered("events", 1, 0, 3)...).FirstErr())
	status, body := postSchema(t, source, "events-value")
	equal(t, body, status, 200)
	check(t, source.Stop())

	fleet := []string{"SLUICE_CLUSTER_FLEET=moved"}
	got := harness.Run(t, source.Command(t, fleet, "migrate", "--data-dir", source.DataDir, "--upstream", f.ListenAddrs()[0]), "")
	wantOutcome(t, got, 0, "3 records")
	wantWords(t, got.Stdout, "segment.bytes=2000000 is left to the cluster", "max.message.bytes=9000000 becomes 2097152")
	equal(t, "the retention", configOnCluster(t, f.ListenAddrs(), "events", "retention.ms"), "999999999")
	_, subjects := f.gateway(t, fleet...).Get(t, "/subjects")
	wantWords(t, subjects, "events-value")
}

func TestPastedAddresses(t *testing.T) {
	t.Parallel()
	brokers := startFake(t).ListenAddrs()
	s := harness.Start(t, harness.Options{Args: []string{
		"--upstream", "PLAINTEXT://" + brokers[0] + ", plaintext://" + brokers[1], "--listen", "PLAINTEXT://127.0.0.1:0", "--http", "http://127.0.0.1:0/",
	}})
	run := func(args ...string) harness.Outcome { return harness.Run(t, s.Command(t, nil, args...), "") }
	check(t, sdk(t, "PLAINTEXT://"+s.Addr).CreateTopic(harness.Context(t), "pasted", 1))
	wantOutcome(t, run("topic", "list", "--server", " PLAINTEXT://"+s.Addr+"/,"), 0, "pasted")
	wantOutcome(t, run("schema", "list", "--url", "HTTP://"+s.HTTPAddr+"/"), 0, "")
	wantOutcome(t, run("schema", "list", "--url", s.HTTPAddr), 0, "")

	wantOutcome(t, run("topic", "list", "--server", "SSL://"+s.Addr), 2, "--tls")
	wantOutcome(t, run("produce", "pasted", "--server", "SASL_PLAINTEXT://"+s.Addr), 2, "--user")
	wantOutcome(t, run("schema", "list", "--tls", "--url", "http://"+s.HTTPAddr), 2, "means no TLS")
	wantOutcome(t, run("schema", "list", "--tls", "--url", s.HTTPAddr), 6, "does not speak TLS")
	wantRefusal(t, inFrontOf([]string{"SASL_SSL://" + brokers[0]}), "upstream", "cluster.tls")
	if _, err := client.Dial(harness.Context(t), client.Config{Addresses: []string{"SSL://" + s.Addr}}); !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("the SDK gave %v", err)
	}
}
