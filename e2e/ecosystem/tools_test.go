//go:build interop

package ecosystem

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

func TestKafkaTools(t *testing.T) {
	runTools(t, harness.Start(t, harness.Options{}).Addr, []toolStep{
		{oracle.Topics, "--create --topic notes --config retention.ms=3600000", "", `Created topic notes`},
		{oracle.Configs, "--alter --topic notes --add-config segment.ms=600000 --delete-config retention.ms", "", `Completed`},
		{oracle.Configs, "--describe --topic notes", "", `are:\s+segment.ms=600000 .*\s*$`},
		{oracle.ConsoleProducer, "--topic notes --reader-property parse.key=true", "a\tone\nb\ttwo\nc\tthree\n", ``},
		{oracle.ConsoleConsumer, "--topic notes --group readers --from-beginning --max-messages 3 --formatter-property print.key=true", "", `^a\tone\nb\ttwo\nc\tthree\n$`},
		{oracle.ConsumerGroups, "--list", "", `^readers\n$`},
		{oracle.ConsumerGroups, "--group readers --topic notes --reset-offsets --shift-by -2 --execute", "", `readers\s+notes\s+0\s+1\b`},
		{oracle.ConsumerGroups, "--group readers --describe", "", `readers\s+notes\s+0\s+1\s+3\s+2\b`},
		{oracle.ConsoleConsumer, "--topic notes --group readers --max-messages 2 --command-property group.protocol=consumer", "", `^two\nthree\n$`},
		{oracle.ConsumerGroups, "--group readers --delete", "", `successful`},
		{oracle.Topics, "--alter --topic notes --partitions 3", "", ``},
		{oracle.Topics, "--describe --topic notes", "", `(?s)PartitionCount: 3.*segment.ms=600000.*Partition: 2\s+Leader: 1`},
		{oracle.ProducerPerfTest, "--topic load --num-records 20000 --record-size 200 --throughput -1", "", `(?m)^20000 records sent`},
		{oracle.ConsumerPerfTest, "--topic load --num-records 20000 --timeout 90000", "", `, 20000, `},
		{oracle.Topics, "--delete --topic load", "", ``},
		{oracle.Topics, "--list --exclude-internal", "", `^notes\n$`},
	})
}

// toolStep is a run of one of Kafka's tools, and a pattern for what it prints.
type toolStep struct{ tool, args, stdin, want string }

func runTools(t *testing.T, addr string, steps []toolStep) {
	t.Helper()
	for _, step := range steps {
		out, err := oracle.Run(harness.Context(t), step.tool, step.stdin, append(strings.Fields(step.args), "--bootstrap-server", addr)...)
		if err != nil {
			t.Fatal(err)
		}
		if !regexp.MustCompile(step.want).MatchString(out) {
			t.Fatalf("%s %s printed:\n%s\nwhich does not match %s", step.tool, step.args, out, step.want)
		}
	}
}
