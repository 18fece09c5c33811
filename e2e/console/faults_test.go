//go:build interop

package console

import (
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestFaultsInChromium(t *testing.T) {
	s := site{harness.Start(t, harness.Options{Env: []string{"SLUICE_ADMIN_PASSWORD=" + password, "SLUICE_ALLOW_FAULTS=true"}}), t}
	s.admin("", "topic create orders")
	s.admin("", "user set reader")
	s.admin("", "acl add reader --operation read --topic orders")
	admin, reader := s.browse("admin"), s.browse("reader")

	admin.click("Faults")
	admin.shows("There are no faults", "!fail on purpose.")
	admin.click("Add fault")
	admin.fill("request", "Heartbeat")
	admin.fill("topic", "orders")
	admin.fill("value", "not_leader_or_follower")
	admin.click("Add fault")
	admin.shows("Heartbeat names no topic")
	admin.fill("request", "produce")
	admin.photograph("faults-add")
	admin.click("Add fault")
	admin.shows("Produce, topic orders", "Error NOT_LEADER_OR_FOLLOWER", "0 of 1", "1 fault is active")
	reader.shows("orders", "1 fault is active", "!Show faults")

	s.admin("x", "produce orders")
	admin.shows("1 of 1", "Spent", "!fault is active")
	s.admin("", "fault add --delay 1s --disconnect --group", markup)
	admin.shows("Delay 1s, then Disconnect", markup, "1 fault is active")
	admin.photograph("faults")
	admin.open("topics")
	admin.click("Show faults")
	admin.click("Clear")
	admin.shows("!Spent", "Disconnect")
	admin.click("Clear all")
	admin.shows("There are no faults", "!fault is active")
	reader.shows("!fault is active")
}
