package text

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAPasswordKeepsItsSpacesButNotTheBlankLinesAroundIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	for content, want := range map[string]string{"a": "a", " a b \r\n": " a b ", " \t\r\na\n  \n\t": "a", "a\nb": "", "\n \n": ""} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadPassword(path); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", content, got, err, want)
		}
	}
}
