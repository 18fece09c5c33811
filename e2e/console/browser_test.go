//go:build interop

package console

import "testing"

func TestTheBucketInChromium(t *testing.T) {
	s := startWithBucket(t)
	b := openBrowser(t, s)
	b.open("")
	b.shows("s3://sluice/<b>prod "+s.Addr+" Shipping None", "PUT requests")
	b.photograph("bucket")
}

func TestATenantsConsoleInChromium(t *testing.T) {
	s := startSite(t)
	s.admin("", "tenant set acme --quota producer_byte_rate=1MiB")
	s.admin("", "user set alice --tenant acme --owner")
	b := s.browse("alice")
	b.shows("Received", "Records")
	s.try("alice", "", "topic", "create", "invoices")
	s.try("alice", "the first invoice", "produce", "invoices")
	b.shows("Records", "tenant:acme producer_byte_rate", "!latency", "!NaN")
	b.photograph("tenant")
	b.click("Topics")
	b.shows("invoices", "!orders", "!acme.")
	b.click("invoices")
	b.shows("the first invoice")
}

func TestConsoleInChromium(t *testing.T) {
	s := startSite(t)
	s.startTraffic()
	b := s.browse("admin")
	b.shows("Sync latency", "!Median –", "!Kafka 0 B/s Native 0 B/s", "200 KiB/s", "Throttled", "150 KiB/s")
	b.photograph("overview")

	b.click("Topics")
	b.click("orders")
	b.shows(`"id": 9007199254740993`, "source web", markup+" "+markup)

	s.admin("", "group reset packers --share --topic orders --to end")
	b.click("Groups")
	b.shows("packers Empty 0 0 Share group")
	b.click("packers")
	b.shows("Share group", "Start", "orders 0")
	b.click("Groups")
	b.shows(markup+" Empty 0 4 Consumer group", "analytics Stable 1")
	b.click("analytics")
	b.shows("Members (Stable)", markup, "clicks 0")
	b.photograph("group")
	b.click("Clients")
	b.shows("Kafka analytics "+markup, "Native billing invoicer")
	b.photograph("clients")
	b.click("Quotas")
	b.shows("analytics producer_byte_rate", "Throttled")
}
