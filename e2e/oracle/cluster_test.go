//go:build interop

package oracle

import (
	"strings"
	"testing"
)

func TestThreeBrokersOutliveAKillAndARestart(t *testing.T) {
	ctx, c := t.Context(), Start(t, Options{Brokers: 3})
	run := func(tool, stdin string, args ...string) string {
		t.Helper()
		out, err := Run(ctx, tool, stdin, append(args, "--bootstrap-server", c.Bootstrap())...)
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(out)
	}
	if got := run(Topics, "", "--version"); got != Version {
		t.Fatalf("installed Kafka %s, want %s", got, Version)
	}
	run(Topics, "", "--create", "--topic", "t", "--replication-factor", "3")
	run(ConsoleProducer, "a\nb\n", "--topic", "t")

	c.Brokers[0].Kill()
	if err := c.Brokers[0].Start(ctx); err != nil {
		t.Fatal(err)
	}
	if err := c.Brokers[1].Stop(ctx); err != nil {
		t.Fatal(err)
	}
	if got := run(ConsoleConsumer, "", "--topic", "t", "--partition", "0", "--offset", "earliest", "--max-messages", "2", "--timeout-ms", "120000"); got != "a\nb" {
		t.Fatalf("read %q", got)
	}
}
