//go:build interop

package oracle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestKafkasToolsAdministerSluice(t *testing.T) {
	server := harness.Start(t, harness.Options{})
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "input.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	offsets := file(`{"version":1,"partitions":[{"topic":"t","partition":0,"offset":2}]}`)
	plan := file(`{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1]}]}`)
	for _, step := range []struct{ tool, args, want string }{
		{Topics, "@ --create --topic t --config retention.ms=-1", "Created topic t"},
		{ConsoleProducer, "@ --topic t", ""},
		{Topics, "@ --alter --topic t --partitions 2", ""},
		{Configs, "@ --alter --broker-defaults --add-config log.roll.ms=90000", "Completed"},
		{Configs, "@ --alter --group g --add-config consumer.session.timeout.ms=50000", "Completed"},
		{Topics, "@ --describe --topic t", "PartitionCount: 2"},
		{Configs, "@ --describe --all --topic t", "DYNAMIC_DEFAULT_BROKER_CONFIG:log.roll.ms=90000"},
		{Configs, "@ --describe --entity-type groups", "consumer.session.timeout.ms=50000"},
		{DeleteRecords, "@ --offset-json-file " + offsets, "low_watermark: 2"},
		{GetOffsets, "@ --topic t --time earliest", "t:0:2"},
		{LogDirs, "@ --describe", `"partition":"t-1"`},
		{LeaderElection, "@ --election-type preferred --topic t --partition 0", "Valid replica already elected"},
		{ReassignPartitions, "@ --execute --reassignment-json-file " + plan, "Successfully started"},
		{ReassignPartitions, "@ --verify --reassignment-json-file " + plan, "t-0 is completed"},
		{Features, "@ describe", "FinalizedVersionLevel: 4.4"},
		{ClusterTool, "list-endpoints @", "unfenced"},
	} {
		args := strings.Fields(strings.Replace(step.args, "@", "--bootstrap-server "+server.Addr, 1))
		out, err := Run(t.Context(), step.tool, "a\nb\nc\n", args...)
		if err != nil || !strings.Contains(out, step.want) {
			t.Errorf("%s %s: want %q, got %v\n%s", step.tool, step.args, step.want, err, out)
		}
	}
}
