//go:build interop

package franzgo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/sluice/sluice/e2e/harness"
)

// TestSuitesInTwoTenants runs kgo's suite in two tenants at once, under the same names.
// kadm's is left out, since it connects to no server.
func TestSuitesInTwoTenants(t *testing.T) {
	dir := suiteWithFixedNames(t)
	server, tenants := harness.StartWithTenants(t, harness.Options{}, "acme", "globex")
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Addr), kgo.SASL(plain.Auth{User: "admin", Pass: "secret"}.AsMechanism()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	var suites sync.WaitGroup
	for _, tenant := range tenants {
		suites.Go(func() { runSuiteIn(t, dir, tenant, "-skip="+leftOut) })
	}
	running, finish := context.WithCancel(t.Context())
	go func() {
		suites.Wait()
		finish()
	}()
	shared := watchSharedNames(running, kadm.NewClient(client))
	suites.Wait()
	for _, kind := range []string{"topics", "groups", "transactional ids"} {
		t.Logf("%d %s were seen in both tenants at once", len(shared[kind]), kind)
		if len(shared[kind]) == 0 {
			t.Errorf("the tenants had no %s in common", kind)
		}
	}
}

// suiteWithFixedNames returns the directory of a copy of kgo whose tests choose the same
// names in every run. Their records stay random, so one from another run fails them.
func suiteWithFixedNames(t *testing.T) string {
	module := t.TempDir()
	if err := os.CopyFS(module, os.DirFS(goList(t, "github.com/twmb/franz-go/pkg/kgo", "{{.Module.Dir}}"))); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(module, "pkg", "kgo")
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	replace(t, filepath.Join(dir, "helpers_test.go"), "var randsha =", "var randomText =")
	for _, file := range []string{"group_test.go", "txn_test.go", "share_test.go"} {
		replace(t, filepath.Join(dir, file), "[]byte(randsha())", "[]byte(randomText())")
	}
	return dir
}

func replace(t *testing.T, path, old, with string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(text), old) {
		t.Fatalf("%s no longer has %q", path, old)
	}
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(string(text), old, with)), 0o600); err != nil {
		t.Fatal(err)
	}
}

// watchSharedNames returns, by kind, the names that acme and globex held at the same time
// before ctx ended. A listing that fails adds none.
func watchSharedNames(ctx context.Context, admin *kadm.Client) map[string]map[string]bool {
	shared := map[string]map[string]bool{"topics": {}, "groups": {}, "transactional ids": {}}
	for ctx.Err() == nil {
		topics, _ := admin.ListTopics(ctx)
		groups, _ := admin.ListGroups(ctx)
		transactions, _ := admin.ListTransactions(ctx, nil, nil)
		held := map[string][]string{"topics": topics.Names(), "groups": groups.Groups(), "transactional ids": transactions.TransactionalIDs()}
		for kind, names := range held {
			for _, name := range names {
				short, inAcme := strings.CutPrefix(name, "acme.")
				if inAcme && slices.Contains(names, "globex."+short) {
					shared[kind][short] = true
				}
			}
		}
		time.Sleep(500 * time.Millisecond)
	}
	return shared
}
