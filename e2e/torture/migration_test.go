package torture

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/store/disk"
)

func unzipToMemory(t *testing.T, path string) *disk.Mem {
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	mem := disk.NewMem()
	for _, file := range archive.File {
		if file.FileInfo().IsDir() {
			continue
		}
		data, err := fs.ReadFile(archive, file.Name)
		must(t, err)
		f, err := mem.Open(file.Name, true)
		must(t, err)
		_, err = f.WriteAt(data, 0)
		must(t, errors.Join(err, f.Sync(), mem.SyncDir(filepath.Dir(file.Name))))
	}
	return mem
}

// contents opens a store, and lists all that it holds.
func contents(t *testing.T, mem *disk.Mem) string {
	s, err := store.Open(mem, store.Options{})
	must(t, err)
	var w bytes.Buffer
	for key, value := range s.Scan("") {
		fmt.Fprintf(&w, "%q=%x\n", key, value)
	}
	for _, topic := range s.Topics() {
		for _, l := range topic.Logs {
			all, err := l.Read(store.Query{MaxBytes: 1 << 30, Committed: true})
			must(t, err)
			fmt.Fprintln(&w, topic.Name, topic.Config, all.Bounds, all.Aborted, l.Producers())
			if all.Span != nil {
				_, err = all.Span.WriteTo(&w)
				all.Span.Release()
				must(t, err)
			}
		}
	}
	must(t, s.Close())
	return w.String()
}

func TestMigrationSurvivesAPowerCutAtEveryStep(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"format-1", "format-1-stopped", "format-1-backup"} {
		mem, rng := unzipToMemory(t, "testdata/"+name+".zip"), rand.New(rand.NewPCG(1, 1))
		var mu sync.Mutex
		var wrecks []*disk.Mem
		mem.SetHook(func(disk.Op, string) error {
			mu.Lock()
			defer mu.Unlock()
			wrecks = append(wrecks, mem.Kill(), mem.CutPower(rng), mem.CutPower(rng), mem.CutPower(rng))
			return nil
		})
		want := contents(t, mem)
		if !strings.Contains(want, "in the journal") || strings.Contains(want, `"rollback"`) != (name == "format-1-backup") {
			t.Fatalf("%s holds %.2000q", name, want)
		}
		for i, wreck := range wrecks {
			if contents(t, wreck) != want {
				t.Fatalf("%s is not whole after crash %d of %d", name, i, len(wrecks))
			}
		}
	}
}

func TestMigrationWaitsForRoom(t *testing.T) {
	t.Parallel()
	mem := unzipToMemory(t, "testdata/format-1-stopped.zip")
	want := contents(t, mem.Kill())
	mem.SetCapacity(mem.Used())
	if contents(t, mem) != want {
		t.Fatal("a full disk does not serve what it holds")
	}
	mem.SetCapacity(0)
	if contents(t, mem) != want {
		t.Fatal("the migration is not whole once there is room")
	}
}
