//go:build interop

package console

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/store/bucket/s3/s3test"
)

func TestTheServersPagesInBrowser(t *testing.T) {
	onBothEngines(t, func(_ *testing.T, s site) {
		s.startTraffic()
		b := s.browse("admin")
		b.shows("Produce latency", "!Kafka 0 B/s Native 0 B/s", "200 KiB/s", "Throttled", "150 KiB/s")
		b.offers("Overview Topics Groups Clients Quotas Tenants Limits Audit")
		b.photograph("overview")

		b.click("Groups")
		b.shows(markup+" Consumer group Empty 0 3", "analytics Consumer group Stable 1")
		b.photograph("groups")
		b.click("analytics")
		b.shows("clicks 0", markup)
		b.photograph("group")
		b.click("Members")
		b.shows("Client id", markup)
		b.photograph("members")
		b.open("group?name=missing")
		b.shows(`There is no group "missing".`, "!Offsets")

		b.click("Clients")
		b.shows("Kafka analytics "+markup, "Native billing invoicer")
		b.photograph("clients")
		b.fill("filter", "INVOICER")
		b.shows("invoicer", "!analytics")
		b.click("Limits")
		b.shows("console_sessions 1 10,000", "limits.request_memory")
		b.photograph("limits")
		b.click("Audit")
		b.shows("quota.alter", "topic.create topic orders")
		b.photograph("audit")

		few := s.browse("billing")
		few.open("group?name=analytics")
		few.shows(`You may not see the group "analytics".`, "!clicks")
		few.open("audit")
		few.shows("You may not see this: it needs the right READ on the cluster.")
	})
}

func TestAFloodFromKcatIsExplainedInBrowser(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s site) {
		s.admin("", "quota set user=analytics producer_byte_rate=10KiB")
		b := s.browse("admin")
		b.open("quotas")
		b.shows("user:analytics producer_byte_rate 0 B/s 10 KiB/s 0% Idle")

		kcat := exec.CommandContext(t.Context(), "kcat", "-P", "-b", s.Addr, "-t", "clicks", "-X", "security.protocol=SASL_PLAINTEXT",
			"-X", "sasl.mechanism=PLAIN", "-X", "sasl.username=analytics", "-X", "sasl.password="+password)
		kcat.Stdin = strings.NewReader(strings.Repeat(strings.Repeat("x", 999)+"\n", 3000))
		if err := kcat.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = kcat.Wait() }) // The test's end has killed it.
		b.shows("Waiting 10 KiB/s All Throttled", "iB over the limit. Ends in ", " UTC, unless more is used.")
		b.photograph("quotas")
	})
}

func TestTenantsInBrowser(t *testing.T) {
	onBothEngines(t, func(_ *testing.T, s site) {
		s.admin("", "tenant set acme --quota producer_byte_rate=1MiB --max-partitions 10 --max-stored-bytes 1GiB --topic-rule retention.ms=..604800000")
		s.admin("", "tenant set globex --quota producer_byte_rate=2MiB")
		s.admin("", "user set alice --tenant acme --owner")
		s.admin("", "user set gus --tenant globex --owner")
		s.try("gus", "", "topic", "create", "secrets")

		b := s.browse("alice")
		b.shows("acme alice Log out", "Records", "tenant:acme producer_byte_rate", "!latency", "!NaN")
		b.offers("Overview Topics Groups Clients Quotas Tenants Audit")
		b.click("Topics")
		b.click("Create topic")
		b.fill("name", "invoices")
		b.fill("partitions", "11")
		b.click("Review")
		b.shows("may have 10 partitions")
		b.fill("partitions", "9")
		b.click("Review")
		b.click("Create topic")
		b.click("Write a record")
		b.fill("value", "the first invoice")
		b.click("Review")
		b.click("Write record")
		b.shows("Wrote offset 0")
		for view, text := range map[string]string{
			"tenants": "9 of 10", "tenant?name=acme": "alice Owner", "quotas": "tenant:acme", "audit": "record.write topic invoices", "topics": "invoices",
			"limits": "You may not see this", "bucket": "no bucket", "clients": "Clients",
		} {
			b.open(view)
			b.shows(text, "!globex", "!gus", "!secrets", "!orders", "!analytics", "!acme.")
		}
		b.open("tenant?name=globex&tab=quotas")
		b.shows(`There is no tenant "globex".`, "!2 MiB")

		operator := s.browse("admin")
		operator.click("Tenants")
		operator.shows("acme 1 1 9 of 10", "globex 1 1")
		operator.photograph("tenants")
		operator.click("acme")
		operator.shows("Prefix acme.", "topic.rule.retention.ms ..604800000", "alice Owner")
		operator.photograph("tenant")

		s.admin("", "tenant delete acme --yes")
		b.shows(loginPage)
	})
}

func TestLongListsOfGroupsAndEntriesInBrowser(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s site) {
		admin := kadm.NewClient(s.kafkaAs("admin"))
		var offsets kadm.Offsets
		offsets.AddOffset("orders", 0, 1, -1)
		for i := range 120 {
			if err := admin.CommitAllOffsets(t.Context(), fmt.Sprintf("many-%03d", i), offsets); err != nil {
				t.Fatal(err)
			}
		}
		b := s.browse("admin")
		b.open("groups?filter=many")
		b.click("Last")
		b.shows("101–120 of 120 groups", "many-119")
		b.reload()
		b.shows("many-100", "!many-099")

		b.click("Audit")
		b.fill("resource", "many")
		b.click("Search")
		b.shows("many-119", "many-070", "!many-069", "!login user")
		b.click("Older")
		b.shows("many-069", "many-020", "!many-070", "!many-019")
		b.click("Older")
		b.shows("many-019", "many-000")
		b.back()
		b.shows("many-069", "!many-019")
		b.fill("since", "yesteryear")
		b.click("Search")
		b.shows(`"yesteryear" is not a time.`, "!many-069")
	})
}

func TestTheBucketAndAFollowerInBrowser(t *testing.T) {
	objects := s3test.Start(t)
	options := func(objects *s3test.Server) harness.Options {
		return harness.Options{
			Args: []string{"--bucket", "s3://" + s3test.Name + "/<b>prod", "--failover"}, Env: append(objects.Env(), "SLUICE_ADMIN_PASSWORD="+password),
		}
	}
	leader := site{harness.Start(t, options(objects)), t}
	b := leader.browse("admin")
	b.click("Bucket")
	b.shows("s3://sluice/<b>prod", leader.Addr+" (this server)", "Shipping", "PUT")
	b.photograph("bucket")

	follower := harness.Standby(t, options(objects.Another()))
	if err := follower.Spawn(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the follower to follow", func() bool { return strings.Contains(follower.Log(), "following") })
	b = openBrowser(t, follower)
	b.open("bucket")
	b.shows("This server does not lead", "Leader "+leader.Addr)
	b.photograph("follower")
	if err := leader.Stop(); err != nil {
		t.Fatal(err)
	}
	b.logIn("admin")
	b.shows(follower.Addr + " (this server)")
}
