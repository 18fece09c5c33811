// Package harness builds the sluice binary and runs it for tests, on loopback
// and a real disk.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

const mainPackage = "github.com/sluice/sluice/cmd/sluice"

// Race says whether the test, and so the binary, has the race detector.
var Race = func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

var binaryDir string

var build = sync.OnceValues(func() (path string, err error) {
	if binaryDir, err = os.MkdirTemp("", "sluice-binary-"); err != nil {
		return "", err
	}
	path = filepath.Join(binaryDir, "sluice")
	args := []string{"build", "-o", path}
	if Race {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, mainPackage)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the binary: %w\n%s", err, out)
	}
	return path, nil
})

// Binary builds the binary once, with the race detector if the test has it.
func Binary() (path string, err error) { return build() }

// RemoveBinary deletes what Binary built.
func RemoveBinary() {
	if binaryDir != "" {
		os.RemoveAll(binaryDir)
	}
}

// Main is the TestMain of a package that needs nothing else from one.
func Main(m *testing.M) {
	defer RemoveBinary()
	m.Run()
}
