package schemas

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestAnEmptyFileIsNotTakenForTheLatestVersion(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	converse(t, s, []step{{"POST /subjects/a/versions", anInt, `{"id":1}`}})
	path := filepath.Join(t.TempDir(), "a.avsc")
	must(0, os.WriteFile(path, []byte("\n"), 0o600))
	got := harness.Run(t, s.Command(t, nil, "schema", "register", "a", path), "")
	if got.Code != harness.ExitFailure || !strings.Contains(got.Stderr, "a.avsc is empty") {
		t.Errorf("it ended with %d: %s%s", got.Code, got.Stdout, got.Stderr)
	}
}
