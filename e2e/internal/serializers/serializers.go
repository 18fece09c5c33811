// Package serializers runs the drivers for Confluent's serializers, from a test in any directory of e2e.
package serializers

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/e2e/internal/install"
)

const testdata = "../ecosystem/testdata/"

// Clients lists the languages that have a driver.
var Clients = []string{"python", "go", "javascript"}

// Driver is the start of a command line for env(1).
type Driver []string

// Command writes users who live in Oslo to a topic, and checks that it reads them back. The
// language is avro, json or protobuf, and the schema's id goes in the payload or a header.
func (d Driver) Command(ctx context.Context, bootstrap, registryURL, topic, language, idPlace string) *exec.Cmd {
	return exec.CommandContext(ctx, "env", slices.Concat(d, []string{bootstrap, registryURL, topic, language, idPlace})...)
}

// Install installs one of Clients.
func Install(ctx context.Context, client string) (Driver, error) {
	files := map[string]string{}
	for _, path := range []string{"serializers.txt", "serializers-js/package.json", "serializers-go/go.mod", "serializers-go/go.sum", "serializers-go/main.go"} {
		text, err := os.ReadFile(testdata + path)
		if err != nil {
			return nil, err
		}
		files[filepath.Base(path)] = string(text)
	}
	switch client {
	case "python":
		python, err := install.Python(ctx, "serializers", files["serializers.txt"])
		return Driver{python, testdata + "serializers.py"}, err
	case "javascript":
		modules, err := install.Node(ctx, "serializers-js", files["package.json"])
		return Driver{"NODE_PATH=" + modules, "node", testdata + "serializers-js/serializers.cjs"}, err
	}
	module := map[string]string{"go.mod": files["go.mod"], "go.sum": files["go.sum"], "main.go": files["main.go"]}
	dir, err := install.Dir(ctx, "serializers-go", module, []string{"env", "CGO_ENABLED=1", "go", "build", "-buildvcs=false"})
	return Driver{filepath.Join(dir, "serializers")}, err
}
