package tenants

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/internal/tenancy"
)

func TestATenantTakesOverNothing(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	s.write("admin", "acme.orders", "from before")
	s.run("admin", "user set acme-2.app")
	s.http("admin", "POST /subjects/acme-3.orders-value/versions", schemaOf("Old"))
	contains(t, s.run("admin", "tenant set acme"), `"acme-4."`)
	s.run("admin", "user set alice --tenant acme --owner")
	equal(t, s.topics("alice"), "[]")
	s.write("alice", "orders", "new")

	s.Restart(t)
	equal(t, s.topics("admin"), "[acme-4.orders acme.orders]")
	equal(t, s.read("alice", "orders"), "new")
	s.run("admin", "tenant delete acme --yes")
	equal(t, s.read("admin", "acme.orders"), "from before")
	equal(t, s.topics("acme-2.app"), "[]")
	equal(t, s.http("admin", "GET /subjects", ""), `200 ["acme-3.orders-value"]`)
}

func TestTenantsNeedLogins(t *testing.T) {
	t.Parallel()
	s := server{Server: harness.Start(t, harness.Options{}), t: t}
	s.refuses("", "tenant set acme", failed, "SLUICE_ADMIN_PASSWORD")
}

func TestDeletion(t *testing.T) { onBothEngines(t, deletionLeavesNothing) }

func deletionLeavesNothing(t *testing.T, s server) {
	ctx := harness.Context(t)
	check(t, s.AddTenant(ctx, "doomed", password))
	for _, owner := range []string{"doomed", "globex"} {
		s.write(owner, "orders", "of "+owner)
	}
	s.http("doomed", "POST /subjects/orders-value/versions", schemaOf("Order"))
	s.run("doomed", "acl add app --operation read --topic orders")
	s.run("doomed", "quota set user=app request_rate=5")
	// The member would stay in its group for longer than the test waits.
	harness.Poll(t, s.kafka("doomed", kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("orders"), kgo.SessionTimeout(4*time.Minute)), 1)
	writer := s.kafka("doomed", kgo.TransactionalID("writer"), kgo.TransactionTimeout(10*time.Minute))
	check(t, writer.BeginTransaction())
	check(t, writer.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr())
	conn := s.native("doomed")

	for _, answer := range []string{"", "n\n"} {
		out := s.try("admin", answer, "tenant delete doomed")
		equal(t, out.Code, failed)
		contains(t, out.Stderr, "1 topic with all records: doomed.orders", "1 group", "1 subject", "1 user", "1 ACL", "nothing was changed")
	}
	s.refuses("doomed", "tenant delete doomed --yes", denied, "not authorized")
	equal(t, s.read("doomed", "orders"), "of doomed")
	equal(t, s.try("admin", "y\n", "tenant delete doomed").Code, 0)

	awaitClose(t, conn)
	left := s.http("admin", "GET /subjects", "")
	for _, kind := range []string{"tenant", "topic", "group", "user", "acl", "quota"} {
		left += s.run("admin", kind+" list")
	}
	if strings.Contains(left, "doomed") {
		t.Errorf("something is left:\n%s", left)
	}
	equal(t, len(must(s.admin("admin").ListTransactions(ctx, nil, []string{"Ongoing"}))), 0)
	equal(t, s.read("globex", "orders"), "of globex")
	writer.Close()

	check(t, s.AddTenant(ctx, "doomed", password))
	equal(t, s.http("doomed", "GET /subjects", ""), "200 []")
	equal(t, len(must(s.admin("doomed").ListTransactions(ctx, nil, nil))), 0)
	s.run("admin", "tenant delete doomed --yes")
}

func TestANewTenantSeesNothingOfAnOldOneOfItsName(t *testing.T) {
	t.Parallel()
	s := start(t, nil, "acme")
	s.run("admin", "quota set user producer_byte_rate=1MiB")
	s.run("acme", "user set secret-app --owner")
	s.write("secret-app", "secret-topic", "hello")
	s.run("secret-app", "consume secret-topic --max 1 --group secret-group")
	shown := func() string {
		return s.http("acme", "GET /metrics", "") + s.http("acme", "GET /console/api/quotas", "")
	}
	harness.Eventually(t, "the group's lag", func() bool { return strings.Contains(shown(), "secret-group") })
	contains(t, shown(), `user="secret-app"`, `topic="secret-topic"`, "user:secret-app")

	s.run("admin", "tenant delete acme --yes")
	check(t, s.AddTenant(harness.Context(t), "acme", password))
	contains(t, s.run("acme", "tenant describe acme --json"), `"prefix":"acme."`)
	if got := shown(); strings.Contains(got, "secret") {
		t.Errorf("the new owner was shown:\n%s", got)
	}
}

func TestAnInterruptedDeletionCanBeFinished(t *testing.T) {
	t.Parallel()
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1)))
	t.Cleanup(cluster.Close)
	s := start(t, cluster.ListenAddrs(), "acme")
	s.write("acme", "orders", "hello")
	s.http("acme", "POST /subjects/orders-value/versions", schemaOf("Order"))

	// The gateway dies while the cluster has yet to answer for the topics.
	reached := make(chan struct{})
	cluster.ControlKey(kmsg.DeleteTopics.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		close(reached)
		return nil, nil, true
	})
	conn := harness.Dial(t, s.Addr)
	check(t, harness.LogIn(conn, "admin", password))
	conn.Send(harness.KafkaFrame(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: tenancy.Tenant, ResourceName: "acme",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: tenancy.Deleted, Value: new("true")}},
	}}}, 1))
	select {
	case <-reached:
	case <-harness.Context(t).Done():
		t.Fatal("the deletion did not reach the topics")
	}
	s.Crash(t)

	contains(t, s.run("admin", "tenant list"), "deleting")
	equal(t, s.topics("admin"), "[acme.orders]")
	contains(t, s.http("acme", "GET /subjects", ""), "401")
	s.refuses("admin", "tenant set acme", failed, "being deleted")
	s.refuses("admin", "user set late --tenant acme", failed, "being deleted")
	s.run("admin", "tenant delete acme --yes")
	equal(t, s.run("admin", "tenant list --json"), "[]\n")
	equal(t, s.topics("admin"), "[]")
	equal(t, s.http("admin", "GET /subjects", ""), "200 []")
}

func TestAFleetSharesItsTenants(t *testing.T) {
	t.Parallel()
	brokers := fakeCluster(t)
	first, second := start(t, brokers), start(t, brokers, "acme")
	contains(t, first.run("admin", "tenant describe acme"), "acme.acme")
	first.write("acme", "orders", "hello")
	equal(t, second.read("acme", "orders"), "hello")
	contains(t, first.http("acme", "POST /subjects/orders-value/versions", schemaOf("Order")), `"id":1`)
	contains(t, second.http("admin", "GET /schemas/ids/1", ""), "Order")
	conn := first.native("acme")
	second.run("admin", "tenant delete acme --yes")
	awaitClose(t, conn)
}

func TestMigrateCarriesTenants(t *testing.T) {
	t.Parallel()
	source := start(t, nil, "acme")
	source.write("acme", "orders", "hello")
	source.http("acme", "POST /subjects/orders-value/versions", schemaOf("Order"))
	source.run("acme", "group reset readers --to first --topic orders")
	equal(t, harness.ShownGroups(t, source.kafka("acme")), "[readers orders/0 0]")
	check(t, source.Stop())
	target := start(t, fakeCluster(t))
	migrate := func() harness.Outcome {
		return harness.Run(t, source.Command(t, nil, append([]string{"migrate", "--data-dir", source.DataDir}, target.Options.Args...)...), "")
	}

	target.write("admin", "acme.payroll")
	contains(t, migrate(), `"acme.payroll", which the source's tenants would take over`)
	target.run("admin", "topic delete acme.payroll")
	equal(t, migrate().Code, 0)
	contains(t, target.run("admin", "tenant list"), "acme")
	equal(t, target.topics("admin"), "[acme.orders]")
	equal(t, target.read("acme", "orders"), "hello")
	contains(t, target.http("acme", "GET /schemas/ids/1", ""), "Order")
}
