package rollback

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/store/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The copy has each change once that is acknowledged, or else is not there.
func TestCopyIsCurrentOrAbsent(t *testing.T) {
	e, err := embedded.Open(disk.NewMem(), embedded.DefaultOptions())
	must(t, err)
	defer e.Close()
	s, err := state.Open(t.Context(), state.Options{Engine: e})
	must(t, err)
	defer s.Close()
	files, rng, want := disk.NewMem(), rand.New(rand.NewPCG(1, 1)), entries{"first": {}}
	must(t, KeepCopy(files, s, slog.New(slog.DiscardHandler)))

	for step := range 200 {
		failing := step%10 == 9
		files.SetHook(func(op disk.Op, _ string) error {
			if failing && op == disk.OpWrite {
				return syscall.ENOSPC
			}
			return nil
		})
		change := state.Entry{Key: fmt.Sprint(rng.IntN(8)), Value: [][]byte{nil, {}, bytes.Repeat([]byte{byte(step)}, 200<<10)}[rng.IntN(3)]}
		want.set(change)
		want["first"] = []byte{byte(step)}
		must(t, s.Update(t.Context(), func(tx *state.Txn) error {
			tx.Delete(change.Key)
			for key, value := range want {
				if key == change.Key || key == "first" {
					tx.Put(key, value)
				}
			}
			return nil
		}))
		got, err := loadCopy(files.CutPower(rng))
		if failing != (err != nil) || !failing && !maps.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("step %d: the copy has %d entries of %d: %v", step, len(got), len(want), err)
		}
		if files.Used() > 6<<20 {
			t.Fatalf("step %d: the copy has grown to %d bytes", step, files.Used())
		}
	}
}
