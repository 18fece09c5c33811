//go:build torture

package torture

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// mutant is the server with one safeguard taken out.
type mutant struct{ name, file, old, new string }

var (
	noJournalSync    = mutant{"no journal sync", "store/commit.go", "return journalFiles[0].sync(s, journalFiles[0].File)", "return nil"}
	noSegmentSync    = mutant{"no sync of a large batch", "store/commit.go", "return seg.sync(s, direct[seg].File)", "return nil"}
	noParallelSync   = mutant{"no sync of a batch written in parallel", "store/stage.go", "case !p.synced:", "case false:"}
	noCheckpointSync = mutant{"no segment sync at a checkpoint", "store/checkpoint.go", "return seg.sync(s, f.File)", "return nil"}
	noDirectorySync  = mutant{"no directory sync", "store/checkpoint.go", "err := s.fs.SyncDir(dir)", "err := error(nil)"}
	noDuplicateCheck = mutant{"no duplicate check", "store/stage.go", "l.producers.check(b, gap.End(epochs.Gap))", "(*recentBatch)(nil), error(nil); _ = gap.End"}
	noStableLimit    = mutant{"no last stable offset", "store/read.go", "limit = bounds.Stable", "limit = bounds.End"}
	noGap            = mutant{"no gap after going back", "engine/embedded/epochs.go", "Gap: epoch, Current", "Current"}
	noFreshProducers = mutant{"no producer ids from the clock", "engine/embedded/epochs.go", "return first", "return unused"}
	noFencing        = mutant{"no fencing after going back", "engine/embedded/engine.go", "return e.fenceProducers()", "return nil"}

	noDurableVerdict = mutant{"no wait for an acknowledgement's commit", "engine/embedded/share/partition.go", "p.changedLocked(done)", "p.changedLocked(nil); done(nil)"}

	noFence      = mutant{"no fence", "store/chain/writer.go", "case there != d.Header:", "case there.Number == 0:"}
	noLease      = mutant{"no lease", "store/bucket_lease.go", "silent >= p.opts.Lease", "false"}
	noStaleCheck = mutant{"no check for a stale directory", "store/bucket_start.go", "case b.isBehind(newest):", "case false:"}
	noWait       = mutant{"no wait for the bucket", "store/bucket_wait.go", "s.shipper != nil && s.shipper.opts.Wait", "false"}
	noJump       = mutant{"no jump after a takeover", "store/bucket_restore.go", "if last.Stopped {", "if true {"}
	noLiveCheck  = mutant{"no check for objects in use", "store/bucket_collect.go", "recent || needed[id]", "recent || needed == nil"}
)

// caught runs a test on the mutant, which exists only in the compiler's view of the
// sources. The test must fail, and for the expected reason.
func (m mutant) caught(t *testing.T, reason string, args ...string) {
	t.Run(m.name, func(t *testing.T) {
		path, _ := filepath.Abs(filepath.Join("../..", m.file))
		source, err := os.ReadFile(path)
		if err != nil || strings.Count(string(source), m.old) != 1 {
			t.Fatalf("%s must have %q once: %v", m.file, m.old, err)
		}
		mutated, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
		description, _ := json.Marshal(map[string]any{"Replace": map[string]string{path: mutated}})
		for name, content := range map[string]string{mutated: strings.Replace(string(source), m.old, m.new, 1), overlay: string(description)} {
			if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command("go", append([]string{"test", "-count=1", "-vet=off"}, args...)...)
		cmd.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay)
		out, err := cmd.CombinedOutput()
		finding := regexp.MustCompile(`\.go:\d+: ((` + reason + `).*)`).FindSubmatch(out)
		if err == nil || finding == nil {
			t.Fatalf("not caught as %s: %v\n%s", reason, err, out)
		}
		t.Logf("%s", finding[1])
	})
}

func TestSimulationCatchesMutants(t *testing.T) {
	args := []string{"../../store", "-run", "TestSimulation$", "-seeds", "2000"}
	for _, m := range []mutant{noJournalSync, noSegmentSync, noParallelSync, noCheckpointSync, noDirectorySync} {
		m.caught(t, "lost|reading|the engine does not start", args...)
	}
	noDuplicateCheck.caught(t, "duplicate", args...)
	noStableLimit.caught(t, "aborted read", args...)
	noGap.caught(t, "reused", args...)
	noFreshProducers.caught(t, "reused", args...)
	noFencing.caught(t, "torn", args...)
}

func TestBucketSimulationCatchesMutants(t *testing.T) {
	args := []string{"../../store", "-run", "TestBucketSimulation$", "-seeds", "2000"}
	for _, m := range []mutant{noFence, noLease, noStaleCheck} {
		m.caught(t, "not fenced", args...)
	}
	noWait.caught(t, "lost|torn: .* committed=true by its acknowledgement|not fenced: a write is acknowledged", args...)
	noJump.caught(t, "reused|torn", args...)
	noLiveCheck.caught(t, "lost|reading|the engine does not start", args...)
}

// A missing sync is for the simulation: a killed process leaves its writes with the kernel.
func TestHistoryCatchesMutants(t *testing.T) {
	args := []string{".", "-run", "TestHistory$", "-kills", "6"}
	noDuplicateCheck.caught(t, "duplicate", args...)
	noStableLimit.caught(t, "aborted read", args...)
	noDurableVerdict.caught(t, "returned", ".", "-run", "TestHistory$", "-kills", "60")
	noGap.caught(t, "two values|lost|reordered", ".", "-run", "TestHistoryThroughRollbacks")
}
