package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/datadriven"
)

func (s *script) runLine(line string) string {
	command, a, err := datadriven.ParseLine(line)
	if err != nil {
		s.t.Fatal(err)
	}
	return s.run(command, a)
}

// TestRandomScripts mixes every request, sensible or not, with failed commits,
// restarts and time. The invariants of world.check hold after each step; at the
// end every request has had its answer, and all memory has been given back.
func TestRandomScripts(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, r := newScript(t), rand.New(rand.NewPCG(seed, 0))
				var lines []string
				defer func() {
					if t.Failed() {
						t.Log(strings.Join(lines, "\n"))
					}
				}()
				s.runLine("topic t=4 u=2")
				s.runLine(fmt.Sprintf("config retention=1h initial-delay=%ds assignment-interval=%ds max-size=%d", seed%2, seed%3, 3+seed%5))
				for range 400 {
					line := randomDirective(r, s, seed%4)
					lines = append(lines, line)
					lines = append(lines, "    "+strings.TrimSpace(s.runLine(line)))
				}
				for _, line := range []string{"resume", "end-txn producer=1", "end-txn producer=2", "wait 3h"} {
					s.runLine(line)
				}
				if s.answered != s.sent || s.machine.used != 0 || len(s.machine.alarms) > 0 || len(s.disk.table) > 0 {
					t.Fatalf("%d of %d requests were answered; %d bytes, %d alarms and %d records are left",
						s.answered, s.sent, s.machine.used, len(s.machine.alarms), len(s.disk.table))
				}
			})
		})
	}
}

// randomDirective draws on classic members alone if mix is 0, on KIP-848 ones
// alone if it is 1, and on both otherwise.
func randomDirective(r *rand.Rand, s *script, mix uint64) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	rarely := func(choices ...string) string {
		if r.IntN(5) > 0 {
			return ""
		}
		return " " + pick(choices...)
	}
	name := pick("a", "b", "c", "d")
	who := name + rarely("id=", "id=", "id=a", "epoch=2", "group=h") + rarely("instance=i"+name, "instance=i"+name, "instance=ia")
	offsets := " offsets=(" + pick("t0", "t1", "u0") + fmt.Sprintf(":%d,t2:1)", r.IntN(100))
	owned := " owned=(" + pick("", "", "t0,t1", "t2,t3,u0") + ")"
	switch n := r.IntN(20); {
	case n < 12 && (mix == 0 || mix > 1 && r.IntN(3) > 0):
		return pick(
			"join "+who+" v=5"+owned+rarely("topics=(t,u)", "protocols=(sticky,range)", "protocols=(sticky)", "metadata=x", "rebalance=0s"),
			"join "+who, "join "+who+" v=3",
			"sync "+who+" assign=("+pick("a:t0+t1,b:t2,c:t3", "d:t0,b:t0", name+":u0+u1")+")", "sync "+who,
			"heartbeat "+who, pick("leave ", "heartbeat ")+who)
	case n < 12:
		return pick(
			"consumer-join "+who+rarely("topics=(t,u)", "regex=.*", "assignor=range", "v=0"),
			"consumer-heartbeat "+who+owned, "consumer-heartbeat "+who+rarely("topics=(u)", "topics=()", "regex=t", "regex="),
			"consumer-heartbeat "+name+pick(" epoch=-1", " epoch=-2 instance=i"+name, owned))
	case n < 15:
		producer := pick(" producer=1", " producer=2")
		return pick("commit "+who+offsets, "commit"+offsets+rarely("group=h"), "txn-commit"+producer+offsets, "end-txn"+producer+rarely("abort"),
			"fetch "+who, "delete-offsets partitions=(t0,u0)", "delete group=(g,h)", pick("list", "describe", "consumer-describe"))
	case n < 18 && s.holding:
		return pick("land", "land", "fail", "resume")
	case s.catalog["u"].Partitions == 0:
		return "topic u=2"
	}
	return pick("hold", "hold", "wait 1s", "wait 4s", pick("wait 20s", "restart", "delete-topic u", fmt.Sprint("topic t=", s.catalog["t"].Partitions+1)))
}

// TestPartitionsHaveOneUser follows what well-behaved KIP-848 clients believe
// that they own, while answers are lost, commits fail and the coordinator
// restarts. No two ever believe in one partition, and in the end all are shared out.
func TestPartitionsHaveOneUser(t *testing.T) {
	for seed := range uint64(15) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, r := newScript(t), rand.New(rand.NewPCG(seed, 1))
				s.runLine("topic t=7")
				names := []string{"a", "b", "c", "d"}
				// A client starts on what it is told at once, but stops only just
				// before it reports so.
				told, using, joined := map[string][]string{}, map[string][]string{}, map[string]bool{}
				beat := func(name string, faulty bool) {
					using[name] = told[name]
					if !joined[name] {
						using[name], told[name] = nil, nil
					}
					line := "consumer-join " + name
					if joined[name] {
						line = fmt.Sprintf("consumer-heartbeat %s topics=(t) rebalance=30s owned=(%s)", name, strings.Join(using[name], ","))
					}
					s.runLine("hold")
					var epoch int32
					if c := s.clients[name]; c != nil {
						epoch = c.epoch
					}
					out := s.runLine(line)
					if faulty && r.IntN(5) == 0 {
						out += s.runLine([]string{"fail", "restart"}[r.IntN(2)])
					}
					out += s.runLine("resume")
					_, assigned, ok := strings.Cut(out, "assigned [")
					switch {
					case faulty && r.IntN(5) == 0:
						s.clients[name].epoch = epoch
					case ok:
						joined[name], told[name] = true, strings.Fields(assigned[:strings.Index(assigned, "]")])
						using[name] = sortedNames(slices.Concat(using[name], told[name]))
					case !strings.Contains(out, "COORDINATOR_NOT_AVAILABLE"):
						joined[name], using[name] = false, nil
					}
				}
				inUse := func() (all []string) {
					for _, name := range names {
						all = append(all, using[name]...)
					}
					if len(sortedNames(all)) != len(all) {
						t.Fatalf("a partition has two users: %v", using)
					}
					return all
				}
				for range 150 {
					if name := names[r.IntN(len(names))]; joined[name] && r.IntN(8) == 0 {
						joined[name], using[name] = false, nil
						s.runLine("consumer-heartbeat " + name + " epoch=-1")
					} else {
						beat(name, true)
					}
					inUse()
				}
				for _, name := range slices.Repeat(names, 5) {
					beat(name, false)
				}
				if all := inUse(); len(all) != 7 || !strings.HasPrefix(s.runLine("consumer-describe"), "Stable") {
					t.Fatalf("the group did not settle: %v", using)
				}
			})
		})
	}
}
