//go:build interop

package proxy

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
	"github.com/sluice/sluice/kafkawire"
)

// launchKafka starts the cluster that the tests share. They take turns with it.
var launchKafka = sync.OnceValues(func() (*oracle.Cluster, error) {
	c, err := oracle.Launch(context.Background(), oracle.Options{Brokers: 3, Properties: map[string]string{
		"default.replication.factor": "3", "min.insync.replicas": "2", "auto.leader.rebalance.enable": "false",
		"group.consumer.min.heartbeat.interval.ms": "200", "group.consumer.heartbeat.interval.ms": "200",
		"group.consumer.min.session.timeout.ms": "15000", "group.consumer.session.timeout.ms": "15000",
		"group.share.record.lock.duration.ms": "600000", "group.share.max.record.lock.duration.ms": "600000", "group.share.min.record.lock.duration.ms": "2000",
		"group.share.min.heartbeat.interval.ms": "200", "group.share.heartbeat.interval.ms": "200",
	}})
	if err == nil {
		afterAll = append(afterAll, c.Close)
	}
	return c, err
})

// kafka is the real cluster, and a way to it that passes no gateway.
type kafka struct {
	*oracle.Cluster
	admin *kadm.Client
}

func sharedKafka(t *testing.T) kafka {
	c, err := launchKafka()
	check(t, err)
	direct, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.MetadataMinAge(10*time.Millisecond))
	check(t, err)
	t.Cleanup(direct.Close)
	return kafka{c, kadm.NewClient(direct)}
}

func (k kafka) backend(t *testing.T) backend {
	return backend{Server: harness.Start(t, inFrontOf(k.Addrs())), brokers: k.Addrs(), replicas: 3, moveLeaders: k.moveLeaders}
}

func (k kafka) describe(t *testing.T, topic string) kadm.PartitionDetails {
	topics, err := k.admin.ListTopicsWithInternal(harness.Context(t), topic)
	check(t, err)
	return topics[topic].Partitions
}

// moveLeaders makes another replica the preferred one, and has it elected.
func (k kafka) moveLeaders(t *testing.T, topic string) {
	ctx, before := harness.Context(t), k.describe(t, topic)
	var assignments kadm.AlterPartitionAssignmentsReq
	var moved kadm.TopicsSet
	for _, p := range before {
		next := slices.Index(p.Replicas, p.Leader) + 1
		assignments.Assign(topic, p.Partition, slices.Concat(p.Replicas[next:], p.Replicas[:next]))
		moved.Add(topic, p.Partition)
	}
	altered, err := k.admin.AlterPartitionAssignments(ctx, assignments)
	check(t, errors.Join(err, altered.Error()))
	harness.Eventually(t, "the leaders to move", func() bool {
		_, err := k.admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, moved)
		check(t, err)
		return !slices.ContainsFunc(k.describe(t, topic).Sorted(), func(p kadm.PartitionDetail) bool { return p.Leader == before[p.Partition].Leader })
	})
}

func TestQuickBehaviourOnKafka(t *testing.T) {
	k := sharedKafka(t)
	b := k.backend(t)
	equal(t, "replicas of the state", len(k.describe(t, "__sluice_state")[0].Replicas), 3)
	testBehaviour(t, b)
}

func TestBehaviourOnOlderKafka(t *testing.T) {
	for _, release := range []string{oracle.Kafka39, oracle.Kafka28} {
		t.Run(release, func(t *testing.T) {
			brokers := oracle.Start(t, oracle.Options{Release: release}).Addrs()
			t.Run("behaviour", func(t *testing.T) {
				testBehaviour(t, backend{Server: harness.Start(t, inFrontOf(brokers)), brokers: brokers, release: release, moveLeaders: func(*testing.T, string) {}})
			})
			t.Run("no share groups", func(t *testing.T) {
				equal(t, "what is offered for them", offeredForShareGroups(t, harness.Start(t, inFrontOf(brokers)).Addr), 0)
			})
			t.Run("migrate", func(t *testing.T) { testMigrate(t, brokers) })
			t.Run("policy", func(t *testing.T) { testPolicy(t, brokers, false) })
		})
	}
}

func TestQuickMigrateToKafka(t *testing.T) { testMigrate(t, sharedKafka(t).Addrs()) }

func TestMigrateAShareGroupToKafka(t *testing.T) { testMigrateShareGroup(t, sharedKafka(t).Addrs()) }

// The users that this leaves behind make later gateways ask for logins.
func TestQuickPolicyOnKafka(t *testing.T) {
	k := sharedKafka(t)
	t.Cleanup(func() {
		_, err := k.admin.DeleteTopic(context.Background(), "__sluice_state")
		check(t, err)
	})
	testPolicy(t, k.Addrs(), true)
}

func TestTheUpstreamAccountOnKafka(t *testing.T) {
	certFile, keyFile := selfSigned(t)
	cert, err := os.ReadFile(certFile)
	check(t, err)
	key, err := os.ReadFile(keyFile)
	check(t, err)
	check(t, os.WriteFile(keyFile+".store", append(key, cert...), 0o600))
	const module = "org.apache.kafka.common.security."
	k := oracle.Start(t, oracle.Options{Protocol: "SASL_SSL", FormatArgs: []string{"--add-scram", "SCRAM-SHA-512=[name=gateway,password=secret]"}, Properties: map[string]string{
		"ssl.keystore.type": "PEM", "ssl.keystore.location": keyFile + ".store", "ssl.truststore.type": "PEM", "ssl.truststore.location": certFile,
		"listener.name.client.ssl.client.auth":                "required",
		"listener.name.client.sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-512",
		"listener.name.client.plain.sasl.jaas.config":         module + `plain.PlainLoginModule required user_gateway="secret";`,
		"listener.name.client.scram-sha-512.sasl.jaas.config": module + "scram.ScramLoginModule required;",
		"connections.max.reauth.ms":                           "8000",
	}})
	with := func(mechanism, password string) harness.Options {
		files := []string{"SLUICE_CLUSTER_CA_FILE=" + certFile, "SLUICE_CLUSTER_CERT_FILE=" + certFile, "SLUICE_CLUSTER_KEY_FILE=" + keyFile}
		return inFrontOf(k.Addrs(), append(files, login(mechanism, password)...)...)
	}
	roundTrip(t, harness.Start(t, with("PLAIN", "secret")))
	wantRefusal(t, with("PLAIN", "not-this"), k.Addrs()[0], `user "gateway"`, "Invalid username or password")
	wantRefusal(t, with("SCRAM-SHA-512", "not-this"), k.Addrs()[0], `user "gateway"`, "invalid credentials")
	wantRefusal(t, with("SCRAM-SHA-256", "secret"), "offers only")

	s := harness.Start(t, with("SCRAM-SHA-512", "secret"))
	q := newQueue(t, backend{Server: s}, newTopic(t, s.Kafka(t), 3))
	q.configure("share.record.lock.duration.ms", "60000")
	w := q.join()
	q.add(0, 1, 2)
	jobs := w.take(3)
	outlastLogins(t, s, 18*time.Second)
	equal(t, "accepting what was acquired under an expired login", w.acknowledge(w.acknowledgement(accept, jobs...)), allAcknowledged)
}

// outlastLogins uses one connection through several of the gateway's logins, with no error.
func outlastLogins(t *testing.T, s *harness.Server, span time.Duration) {
	c := s.Kafka(t, manual)
	topic, conn, offsets := newTopic(t, c, 1), harness.Dial(t, s.Addr), []int64{1}
	check(t, c.ProduceSync(harness.Context(t), numbered(topic, 1, 0, 1)...).FirstErr())
	began := time.Now()
	for time.Since(began) < span {
		check(t, producedError(conn.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "x", 0))))
		equal(t, "the fetch", advance(t, conn.Kafka(rawFetch(topic, time.Minute, offsets...)), offsets), []string{"x"})
		time.Sleep(50 * time.Millisecond)
	}
}
