package disk

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func TestOverlayActsAsADirectoryAndChangesNone(t *testing.T) {
	const span = 4 * pageBytes
	names, source := []string{"a", "b", "c"}, rand.NewChaCha8([32]byte{})
	rng, original := rand.New(source), make([]byte, span-100)
	_, _ = source.Read(original)
	for round := range 30 {
		under, plain := t.TempDir(), t.TempDir()
		for _, dir := range []string{under, plain} {
			if err := os.WriteFile(filepath.Join(dir, "a"), original, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		overlay, err := OpenOverlay(under)
		if err != nil {
			t.Fatal(err)
		}
		twin, err := OpenDir(plain)
		if err != nil {
			t.Fatal(err)
		}
		for step := range 30 {
			op, name, other, at := rng.IntN(12), names[rng.IntN(3)], names[rng.IntN(3)], rng.Int64N(span)
			data := make([]byte, 1+rng.IntN(2*pageBytes))
			_, _ = source.Read(data)
			apply := func(fs FS) (content []byte, sizes map[string]int64, failed bool) {
				switch op {
				case 0:
					failed = fs.Remove(name) != nil
				case 1:
					failed = fs.Rename(name, other) != nil
				}
				if f, err := fs.Open(name, op > 5); err == nil {
					defer f.Close()
					if op > 8 {
						_, err = f.WriteAt(data, at)
					} else if op > 6 {
						err = f.Truncate(at)
					}
					var readErr error
					content, readErr = io.ReadAll(io.NewSectionReader(f, at/2, 2*span))
					failed = failed || errors.Join(err, readErr) != nil
				}
				sizes, _ = fs.List(".")
				return content, sizes, failed
			}
			got, gotSizes, gotFailed := apply(overlay)
			want, wantSizes, wantFailed := apply(twin)
			if !bytes.Equal(got, want) || !maps.Equal(gotSizes, wantSizes) || gotFailed != wantFailed {
				t.Fatalf("round %d, step %d, operation %d: the overlay has %v, and a directory %v", round, step, op, gotSizes, wantSizes)
			}
		}
		left, _ := os.ReadDir(under)
		if content, _ := os.ReadFile(filepath.Join(under, "a")); len(left) != 1 || !bytes.Equal(content, original) {
			t.Fatalf("round %d changed the directory", round)
		}
		if err := errors.Join(overlay.Close(), twin.Close()); err != nil {
			t.Fatal(err)
		}
	}
}
