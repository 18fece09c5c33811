//go:build interop

package proxy

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

func TestTheCommandLineOnKafkaAndInFrontOfIt(t *testing.T) {
	kafka := oracle.Start(t, oracle.Options{}).Bootstrap()
	gateway := harness.Start(t, inFrontOf([]string{kafka}))
	run := func(server, line string) harness.Outcome {
		got := harness.Run(t, gateway.Command(t, []string{"SLUICE_SERVER=" + server, "SLUICE_URL="}, strings.Fields(line)...), "a\nb\nc\nd\n")
		got.Stdout = strings.Join(strings.Fields(got.Stdout), " ")
		return got
	}
	wantOutcome(t, run(kafka, "produce t"), harness.ExitUnreachable, "is a Kafka broker")
	wantOutcome(t, run(kafka, "topic list --tls"), harness.ExitUnreachable, "does not speak TLS")
	wantOutcome(t, run(gateway.Addr, "schema compatibility --global"), 0, "BACKWARD")
	for _, server := range []string{gateway.Addr, kafka} {
		topic := unique("t")
		wantOutcome(t, run(server, "topic create "+topic+" -c retention.ms=7d"), 0, "Created")
		wantOutcome(t, run(gateway.Addr, "produce "+topic), 0, "")
		equal(t, "the records", run(gateway.Addr, "consume "+topic+" --from -3 --to +2").Stdout, "b c")
		wantOutcome(t, run(server, "group reset g -t "+topic+" --to end"), 0, topic+" 0 - 4")
		wantOutcome(t, run(server, "group reset g -t "+topic+" --to -3"), 0, topic+" 0 4 1")
		wantOutcome(t, run(server, "topic trim "+topic+" --to +2"), 0, topic+" 0 0 2")
		described := strings.Fields(run(server, "topic describe "+topic).Stdout)
		if size := described[len(described)-1]; size == "0B" || !strings.HasSuffix(size, "B") {
			t.Errorf("%s describes the topic as %q", server, described)
		}
	}
}
