package store

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/sluice/sluice/store/disk"
)

var crashSeeds = flag.Uint64("crash-seeds", 6, "how many seeds TestCrashAtEveryStep runs")

// TestCrashAtEveryStep cuts the power, and kills the process, before every call
// that changes the disk, recovery's included. What is then recovered must be
// the state after some change no older than the last one acknowledged.
func TestCrashAtEveryStep(t *testing.T) {
	for seed := range *crashSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := &crashRun{t: t, rng: rand.New(rand.NewPCG(seed, 1)), crashes: rand.New(rand.NewPCG(seed, 2))}
			r.history = []model{{topics: map[string][]modelLog{}, table: map[string]string{}}}
			r.described = []string{r.history[0].String()}
			r.start(disk.NewMem())
			for i := 0; i < 250 && !t.Failed(); i++ {
				r.step()
			}
		})
	}
}

type crashRun struct {
	t   *testing.T
	rng *rand.Rand
	mem *disk.Mem
	s   stepped

	history   []model // The state after each change submitted.
	described []string

	mu      sync.Mutex
	crashes *rand.Rand
	// How much of history must survive a power cut, and a kill.
	synced, written int
}

func (r *crashRun) start(mem *disk.Mem) {
	r.mem = mem
	mem.SetHook(func(op disk.Op, name string) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.check(mem.CutPower(r.crashes), r.synced, fmt.Sprint("a power cut before ", op, " ", name))
		r.check(mem.Kill(), r.written, fmt.Sprint("a kill before ", op, " ", name))
		return nil
	})
	r.s = openStepped(r.t, mem, tinyOptions())
	// Whatever was recovered can be read, so it has to stay.
	n := r.match(r.s.Store, r.written, "a restart")
	r.history, r.described, r.synced, r.written = r.history[:n+1], r.described[:n+1], n, n
}

func (r *crashRun) check(after *disk.Mem, atLeast int, event string) {
	if r.t.Failed() {
		return
	}
	s, err := open(after, tinyOptions())
	if err != nil {
		r.t.Errorf("after %s: %v", event, err)
		return
	}
	r.match(s, atLeast, event)
}

func (r *crashRun) match(s *Store, atLeast int, event string) int {
	got := describe(s)
	n := slices.Index(r.described[atLeast:], got)
	if n < 0 {
		r.t.Errorf("after %s the store holds\n%s\nbut it had acknowledged\n%s", event, got, r.described[atLeast])
	}
	return atLeast + max(n, 0)
}

func (r *crashRun) step() {
	switch n := r.rng.IntN(100); {
	case n < 60:
		r.submit()
	case n < 70:
		r.s.write()
	case n < 75:
		r.s.sync()
	case n < 87:
		r.s.commit()
		for _, t := range r.s.Topics() {
			for i, l := range t.Logs {
				r.history[len(r.history)-1].topics[t.Name][i].checkQueries(r.t, r.rng, l)
			}
		}
	case n < 91:
		if err := r.s.checkpoint(); err != nil {
			r.t.Error(err)
		}
	case n < 95:
		r.s.reclaim()
	case n < 96:
		r.s.close()
		r.start(r.mem.CutPower(r.rng))
	case n < 98:
		r.start(r.mem.Kill())
	default:
		r.written = r.synced
		r.start(r.mem.CutPower(r.rng))
	}
}

func (r *crashRun) submit() {
	m := r.history[len(r.history)-1].clone()
	c, n := m.randomChange(r.rng, r.s.Store), len(r.history)
	r.history, r.described = append(r.history, m), append(r.described, m.String())
	c.Done = func(err error) {
		for _, a := range c.Appends {
			if a.Err != nil || a.Duplicate {
				r.t.Errorf("an append was refused: %+v", a.Err)
			}
		}
		if err != nil {
			r.t.Error(err)
		}
		r.written = max(r.written, n)
		if !c.Buffered {
			r.synced = n
		}
	}
	// With changes still queued, many of these claims end before their turn.
	for i := range c.Appends {
		if r.rng.IntN(2) == 0 {
			r.s.Preplace(&c.Appends[i])
		}
	}
	r.s.Submit(c)
	for more := len(c.PutTopics) > 0; more; {
		more = r.s.write()
	}
}
