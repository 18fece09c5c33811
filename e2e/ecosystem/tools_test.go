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
	const shownBy = "--topic __consumer_offsets --partition 0 --offset earliest --timeout-ms 10000 --formatter org.apache.kafka.tools.consumer."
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
		{oracle.ConsoleConsumer, shownBy + "OffsetsMessageFormatter", "", `(?s)"group":"readers","topic":"notes".*"offset":3,.*"offset":1,.*"value":null`},
		{oracle.ConsoleConsumer, shownBy + "GroupMetadataMessageFormatter", "", `(?s)"group":"readers".*"protocolType":"consumer".*"clientId":"console-consumer".*"value":null`},
		{oracle.MetadataQuorum, "describe --status", "", `(?s)LeaderId:\s+1\n.*MaxFollowerLag:\s+0\n.*CurrentVoters:\s+\[\{"id": 1,`},
		{oracle.MetadataQuorum, "describe --replication", "", `(?m)^1\s.*Leader`},
		{oracle.Configs, "--describe --broker 1 --all", "", `(?s)connections.max.reauth.ms=0 .*listeners=PLAINTEXT://127.0.0.1:.*offsets.topic.replication.factor=1 `},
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
		out, err := oracle.Run(harness.Context(t), step.tool, step.stdin, strings.Fields("--bootstrap-server "+addr+" "+step.args)...)
		if err != nil {
			t.Fatal(err)
		}
		if !regexp.MustCompile(step.want).MatchString(out) {
			t.Fatalf("%s %s printed:\n%s\nwhich does not match %s", step.tool, step.args, out, step.want)
		}
	}
}
