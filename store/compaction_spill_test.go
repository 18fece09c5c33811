package store

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

const (
	beforeSpilling = "0[a=1 b=1 c=1] 3[d=1 e=1 a=2] 6[f=1 c=2 g=1] 9[b=2 h=1 f=2] 12[z=1]"
	afterSpilling  = "3[d=1 e=1 a=2] 6[c=2 g=1] 9[b=2 h=1 f=2] 12[z=1]"
)

// newSpillingLog has so many keys for its memory that lists are merged more than once.
func newSpillingLog(t *testing.T) *compactedLog {
	c := newCompactedLog(t, nil)
	c.opts.CompactionKeys = 2
	c.put("a=1 b=1 c=1", "d=1 e=1 a=2", "f=1 c=2 g=1", "b=2 h=1 f=2", "z=1")
	return c
}

func (c *compactedLog) expectNoScratchFile() {
	c.t.Helper()
	if _, err := c.mem.Open(scratchName, false); !errors.Is(err, fs.ErrNotExist) {
		c.t.Errorf("%s is left; error %v", scratchName, err)
	}
}

// callsOfAPass compacts, and lists the calls that would change the disk.
func (c *compactedLog) callsOfAPass() (calls []string) {
	before, passing := c.mem.Used(), true
	c.mem.SetHook(func(op disk.Op, name string) error {
		passing = passing && !strings.HasPrefix(name, checkpointName)
		if !passing {
			return nil
		}
		calls = append(calls, fmt.Sprintf("%s %s after %d new bytes", op, name, c.mem.Used()-before))
		return nil
	})
	defer c.mem.SetHook(nil)
	c.compact()
	return calls
}

func TestCompactionSpillsOnlyKeysThatDoNotFit(t *testing.T) {
	for keys, spills := range map[int]bool{7: true, 8: false} {
		c := newSpillingLog(t)
		c.opts.CompactionKeys = keys
		if calls := strings.Join(c.callsOfAPass(), "\n"); strings.Contains(calls, scratchName) != spills {
			t.Errorf("8 keys with memory for %d made these calls:\n%s", keys, calls)
		}
		c.expect(afterSpilling)
		c.expectNoScratchFile()
	}
}

func TestSpilledKeysReplaceCleanOnes(t *testing.T) {
	c := newSpillingLog(t)
	c.expect(afterSpilling)
	c.put("d=2 g i=1", "z=2")
	c.expect("3[e=1 a=2] 6[c=2] 9[b=2 h=1 f=2] 12[z=1] 13[d=2 g i=1] 16[z=2]")
}

func TestSpillingMakesTheSameCallsWhateverTheSecret(t *testing.T) {
	want := newSpillingLog(t).callsOfAPass()
	for range 20 {
		if got := newSpillingLog(t).callsOfAPass(); !slices.Equal(got, want) {
			t.Fatalf("one pass made the calls\n%s\nand another\n%s", strings.Join(want, "\n"), strings.Join(got, "\n"))
		}
	}
}

func TestFailedCallOnTheScratchFileLosesNothing(t *testing.T) {
	for failing := 0; ; failing++ {
		c, calls := newSpillingLog(t), 0
		c.mem.SetHook(func(op disk.Op, name string) error {
			if name != scratchName || op == disk.OpRemove {
				return nil
			}
			calls++
			if calls == failing+1 {
				return syscall.ENOSPC
			}
			return nil
		})
		err := c.l.compact()
		c.expectNoScratchFile()
		if calls <= failing {
			if failing < 3 || err != nil {
				t.Errorf("a sound pass made %d calls, and ended with error %v", calls, err)
			}
			return
		}
		if !errors.Is(err, syscall.ENOSPC) || c.Err() != nil {
			t.Errorf("the failure of call %d left the pass with error %v, and the store with %v", failing, err, c.Err())
		}
		c.mem.SetHook(nil)
		c.expect(afterSpilling)
	}
}

func TestScratchFileOfAnEarlierPassIsOverwritten(t *testing.T) {
	c := newSpillingLog(t)
	c.mem.SetHook(func(op disk.Op, name string) error {
		if op == disk.OpRemove && name == scratchName {
			return syscall.EIO
		}
		return nil
	})
	c.expect(afterSpilling)
	c.mem.SetHook(nil)
	c.put("d=2 e=2 a=3", "z=2")
	c.expect("6[c=2 g=1] 9[b=2 h=1 f=2] 12[z=1] 13[d=2 e=2 a=3] 16[z=2]")
	c.expectNoScratchFile()
}

// misreadingFS has a function take the place of each read of the scratch file.
type misreadingFS struct {
	disk.FS
	read func(f disk.File, p []byte, position int64) (int, error)
}

type misreadFile struct {
	disk.File
	fs misreadingFS
}

func (m misreadingFS) Open(name string, create bool) (disk.File, error) {
	f, err := m.FS.Open(name, create)
	if name == scratchName {
		f = misreadFile{f, m}
	}
	return f, err
}

func (f misreadFile) ReadAt(p []byte, position int64) (int, error) {
	return f.fs.read(f.File, p, position)
}

func TestBadScratchFileFailsThePassAndDropsNoRecord(t *testing.T) {
	for name, spoil := range map[string]func(f disk.File, p []byte, position int64) (int, error){
		"a flipped bit": func(f disk.File, p []byte, position int64) (int, error) {
			n, err := f.ReadAt(p, position)
			p[0] ^= 1
			return n, err
		},
		"zeros": func(_ disk.File, p []byte, _ int64) (int, error) {
			clear(p)
			return len(p), nil
		},
		"the next block": func(f disk.File, p []byte, position int64) (int, error) {
			return f.ReadAt(p, position+int64(len(p)))
		},
		"an error": func(disk.File, []byte, int64) (int, error) { return 0, syscall.EIO },
	} {
		t.Run(name, func(t *testing.T) {
			for bad := 1; ; bad++ {
				c, reads := newSpillingLog(t), 0
				c.fs = misreadingFS{c.mem, func(f disk.File, p []byte, position int64) (int, error) {
					reads++
					if reads == bad {
						return spoil(f, p, position)
					}
					return f.ReadAt(p, position)
				}}
				err := c.l.compact()
				if reads < bad {
					if reads == 0 {
						t.Error("the pass read no scratch file")
					}
					return
				}
				if err == nil || !strings.Contains(err.Error(), scratchName) {
					t.Fatalf("bad read %d ended the pass with error %v", bad, err)
				}
				c.expectNoScratchFile()
				c.expect(afterSpilling)
			}
		})
	}
}

func TestSpillingStopsAtOnceWhenTheStoreCloses(t *testing.T) {
	c, stopping, reads := newSpillingLog(t), make(chan struct{}), 0
	c.stopping = stopping
	c.fs = misreadingFS{c.mem, func(f disk.File, p []byte, position int64) (int, error) {
		reads++
		if reads == 1 {
			close(stopping)
		}
		return f.ReadAt(p, position)
	}}
	if err := c.l.compact(); !errors.Is(err, errPassObsolete) || reads != 1 {
		t.Errorf("the pass ended after %d reads, with error %v", reads, err)
	}
	c.expectNoScratchFile()
	c.expect(beforeSpilling)
}

func TestScratchFileIsSyncedAsItGrows(t *testing.T) {
	c := newCompactedLog(t, nil)
	scratch, err := createScratchFile(c.l)
	if err != nil {
		t.Fatal(err)
	}
	defer scratch.remove()
	synced := c.mem.Used()
	c.mem.SetHook(func(op disk.Op, _ string) error {
		if op == disk.OpSync {
			synced = c.mem.Used()
		}
		return nil
	})
	for scratch.size < 3*rewriteSyncBytes {
		err := scratch.append(make([]byte, 16<<10))
		if unsynced := c.mem.Used() - synced; err != nil || unsynced > rewriteSyncBytes+wholeWindowBytes {
			t.Fatalf("%d bytes are not synced; error %v", unsynced, err)
		}
	}
}

// TestLatestOffsetsAgainstAMap includes offsets that jump, as far as they can.
func TestLatestOffsetsAgainstAMap(t *testing.T) {
	for seed := range uint64(200) {
		rng, c := rand.New(rand.NewPCG(seed, 5)), newCompactedLog(t, nil)
		c.opts.CompactionKeys = 1 + rng.IntN(1<<rng.IntN(12))
		keys, base := 1+rng.IntN(1<<rng.IntN(14)), rng.Int64N(1<<rng.IntN(60))
		records, want, end := make([]kafkawire.Record, 1+rng.IntN(5000)), map[string]int64{}, base
		for i := range records {
			if rng.IntN(2000) == 0 {
				end += 1 << rng.IntN(54)
			}
			records[i] = kafkawire.Record{Offset: end, Key: fmt.Append(nil, rng.IntN(keys))}
			want[string(records[i].Key)] = end
			end++
		}

		latest := newLatestOffsets(c.l, base, end)
		for _, r := range records {
			if err := latest.note(r.Key, r.Offset); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		if latest.spilled() {
			if err := latest.sortSpilled(); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		for _, r := range records {
			if got, err := latest.isLatest(r.Key, r.Offset); err != nil || got != (want[string(r.Key)] == r.Offset) {
				t.Fatalf("seed %d: offset %d is the latest: %v; error %v", seed, r.Offset, got, err)
			}
		}
		latest.close()
	}
}
