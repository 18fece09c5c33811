package statefile

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

// seeded returns a state file whose topics all have those lines as their seed.
func seeded(t *testing.T, lines string, topics ...string) string {
	var text string
	for _, name := range topics {
		text += fmt.Sprintf("[[topics]]\nname = %q\npartitions = 2\nseed = { file = %q, key_separator = '=' }\n", name, file(t, lines))
	}
	return file(t, text)
}

func sortedWords(text string) string {
	return strings.Join(slices.Sorted(slices.Values(strings.Fields(text))), " ")
}

func TestASeedThatWasCutShortIsCompleted(t *testing.T) {
	t.Parallel()
	const beginning, whole = "a=1\nd=2\n", "a=1\nd=2\na=3\nd=4\ne=5\n"
	path := seeded(t, beginning, "cut", "trimmed")
	s := startWithoutLogins(t, "--apply", path)
	s.run("apply " + seeded(t, "a=other\n", "used"))
	s.run("topic trim trimmed --to end --yes")

	longer := seeded(t, whole, "cut", "trimmed", "used")
	plan := s.expect(harness.ExitDrift, "apply --dry-run "+longer, "create records cut: 3 records", "after the 2 that it has")
	if strings.Count(plan, "\n") != 1 {
		t.Fatalf("a topic with another past is to be seeded:\n%s", plan)
	}
	if err := os.Rename(longer, path); err != nil {
		t.Fatal(err)
	}
	s.Restart(t)
	equal(t, sortedWords(s.run("consume cut")), "1 2 3 4 5")
	equal(t, s.run("apply "+path), "")
}

func TestGatewaysThatStartTogetherWriteASeedOnce(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "empty"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	// A write takes long enough for the other gateway to find the topics empty.
	cluster.ControlKey(int16(kmsg.Produce), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if req.(*kmsg.ProduceRequest).TransactionID == nil {
			cluster.SleepControl(func() { time.Sleep(300 * time.Millisecond) })
		}
		return nil, nil, false
	})
	opts := harness.Options{Args: []string{"--upstream", cluster.ListenAddrs()[0], "--apply", seeded(t, "a=1\nd=2\n", "empty", "new")}}
	gateways, failures := make([]*harness.Server, 2), make([]error, 2)
	var starting sync.WaitGroup
	for i := range gateways {
		starting.Go(func() { gateways[i], failures[i] = harness.Launch(t.TempDir(), opts) })
	}
	starting.Wait()
	for i, g := range gateways {
		if failures[i] == nil {
			t.Cleanup(g.Kill)
		}
	}
	if err := errors.Join(failures...); err != nil {
		t.Fatal(err)
	}
	s := server{Server: gateways[0], t: t}
	equal(t, sortedWords(s.run("consume empty")+s.run("consume new")), "1 1 2 2")
}
