package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/sluice/sluice/"

// importRules say which of our packages may be reached from which, through any
// number of imports. A name covers the packages below it too.
var importRules = []struct {
	from        string
	only, never []string
}{
	{from: "internal", only: []string{"internal"}},
	{from: "config", only: []string{"internal/address", "internal/paths", "internal/text"}},
	{from: "kafkawire", only: []string{"internal"}},
	{from: "nativewire", only: []string{"internal"}},
	{from: "client", only: []string{"nativewire", "kafkawire", "internal/address", "internal/buffers"}},
	{from: "store", only: []string{"store", "kafkawire", "config", "internal"}},
	{from: "engine", only: []string{"engine", "store", "kafkawire", "config", "internal"}},
	{from: "engine/upstream", never: []string{"engine/embedded", "store"}},
	{from: "engine/state", never: []string{"engine/embedded", "engine/upstream", "store"}},
	{from: "translate", never: []string{"gateway", "engine/embedded", "engine/upstream", "store"}},
	{from: "registry", never: []string{"gateway", "engine/embedded", "engine/upstream", "store"}},
	{from: "statefile", never: []string{"gateway", "engine/upstream", "store"}},
	{from: "cmd/sluice/internal", never: []string{"gateway"}},
	{from: "cmd", never: []string{"e2e"}},
	{from: "sluicetest", never: []string{"e2e"}},
}

func under(path string, roots ...string) bool {
	for _, root := range roots {
		if path == root || strings.HasPrefix(path, root+"/") {
			return true
		}
	}
	return false
}

func TestImportsPointTowardTheLeaves(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	reached := map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		name := strings.TrimPrefix(paths[0], module)
		reached[name] = nil
		for _, path := range paths[1:] {
			if ours, ok := strings.CutPrefix(path, module); ok {
				reached[name] = append(reached[name], ours)
			}
		}
	}
	for _, rule := range importRules {
		covered := false
		for name, dependencies := range reached {
			if !under(name, rule.from) {
				continue
			}
			covered = true
			for _, dependency := range dependencies {
				if under(dependency, rule.never...) || rule.only != nil && !under(dependency, rule.only...) {
					t.Errorf("%s depends on %s", name, dependency)
				}
			}
		}
		if !covered {
			t.Errorf("the rule for %s covers no package", rule.from)
		}
	}
}
