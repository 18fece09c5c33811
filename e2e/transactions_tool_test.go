//go:build interop

package e2e

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/oracle"
)

func TestKafkaTransactionsTool(t *testing.T) {
	t.Parallel()
	s := startWithTopic(t)
	run := func(command, want string) {
		t.Helper()
		out, err := oracle.Run(t.Context(), oracle.Transactions, "", append([]string{"--bootstrap-server", s.Addr}, strings.Fields(command)...)...)
		if err != nil || !strings.Contains(out, want) {
			t.Fatalf("%s printed %q, without %q; error %v", command, out, want, err)
		}
	}
	x := newTransactor(t, s, flowV2, "billing-1")
	x.write(0, "a")
	x.write(1, "a")
	x.commitOffset(1)
	run("describe-producers --topic t --partition 0", "CurrentTransactionStartOffset")
	run("list", "billing-1")
	run("describe --transactional-id billing-1", "__consumer_offsets-0")
	run("abort --topic t --partition 0 --start-offset 0", "")
	wantCommittedLog(t, s, 0, "0:a 1:ABORT")
	wantCommittedLog(t, s, 1, "")
	run("forceTerminateTransaction --transactionalId billing-1", "")
	wantCommittedLog(t, s, 1, "0:a 1:ABORT")
}
