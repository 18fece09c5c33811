//go:build interop

package ecosystem

import (
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

func TestShareTools(t *testing.T) { useShareTools(t, harness.Start(t, harness.Options{}).Addr) }

func TestShareToolsThroughTheGateway(t *testing.T) {
	kafka := oracle.Start(t, oracle.Options{})
	useShareTools(t, harness.Start(t, harness.Options{Args: []string{"--upstream", kafka.Bootstrap()}}).Addr)
}

func useShareTools(t *testing.T, addr string) {
	runTools(t, addr, []toolStep{
		{oracle.Topics, "--create --topic jobs", "", `Created topic jobs`},
		{oracle.ConsoleProducer, "--topic jobs", "one\ntwo\nthree\n", ``},
		{oracle.Configs, "--alter --group workers --add-config share.auto.offset.reset=earliest", "", `Completed`},
		{oracle.Configs, "--describe --group workers", "", `share.auto.offset.reset=earliest `},
	})

	args := "--topic jobs --group workers --formatter-property print.delivery=true --bootstrap-server " + addr
	worker := start(t, must(oracle.Java(t.Context(), oracle.ConsoleShareConsumer, strings.Fields(args)...)))
	worker.signal = syscall.SIGTERM
	worker.awaitLog("Delivery:1\tone\nDelivery:1\ttwo\nDelivery:1\tthree\n")
	runTools(t, addr, []toolStep{
		{oracle.ShareGroups, "--list --state stable", "", `workers\s+Stable`},
		{oracle.ShareGroups, "--describe --group workers --state", "", `workers\s+\S+\s+\(1\)\s+Stable\s+1\b`},
		{oracle.ShareGroups, "--describe --group workers --members --verbose", "", `workers\s.*console-share-consumer.*jobs:0\b`},
		{oracle.ShareGroups, "--describe --group workers --offsets", "", `workers\s+jobs\s+0\s+\d+\s+0\b`},
		{oracle.ShareGroups, "--delete --group workers", "", `GroupNotEmptyException|not EMPTY`},
	})
	worker.stop()

	runTools(t, addr, []toolStep{
		{oracle.ShareGroups, "--reset-offsets --group workers --topic jobs --to-earliest --execute", "", `workers\s+jobs\s+0\s+0\b`},
		{oracle.ShareGroups, "--describe --group workers", "", `workers\s+jobs\s+0\s+0\s+3\b`},
		{oracle.ConsoleShareConsumer, "--topic jobs --group workers --max-messages 3 --reject", "", `^one\ntwo\nthree\n$`},
		{oracle.ShareGroups, "--reset-offsets --group workers --all-topics --to-latest --dry-run", "", `workers\s+jobs\s+0\s+3\b`},
		{oracle.ShareGroups, "--delete-offsets --group workers --topic jobs", "", `jobs\s+Successful`},
		{oracle.ShareGroups, "--describe --group workers --offsets", "", `has no offset information`},
		{oracle.ProducerPerfTest, "--topic jobs --num-records 19997 --record-size 200 --throughput -1", "", `(?m)^19997 records sent`},
		{oracle.ShareConsumerPerfTest, "--topic jobs --group workers --threads 4 --num-records 20000 --timeout 90000", "", `, 20000, `},
		{oracle.ShareGroups, "--delete --group workers", "", `successful`},
		{oracle.ShareGroups, "--list", "", `^$`},
	})
}
