//go:build interop

package clients

import (
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

// TestRestore has each client's consumer run on while one backup is restored twice. It
// must get every record that is written afterwards, also after idling inside the gap.
func TestRestore(t *testing.T) {
	for _, c := range clients {
		if !c.has(following) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			s := newScenario(t, target{Server: harness.Start(t, harness.Options{})}, c, "restored")
			consumer := s.start("follow", "g")
			want := slices.Concat(s.write("kept"), s.write("also"), s.write("safe"))
			s.expect(want, consumer)
			backup := s.server.Backup(t)
			for _, word := range []string{"lost", "too", "gone"} {
				want = append(want, s.write(word)...)
			}
			s.expect(want, consumer)

			for _, idles := range []bool{false, true} {
				s.server.Restore(t, backup)
				if idles {
					s.awaitFetches()
				}
				for _, word := range []string{"a", "b", "c", "d"} {
					want = append(want, s.write(word)...)
				}
				s.expect(want, consumer)
			}
			sameLines(t, "consumed", consumer.stop(), want)
		})
	}
}

// TestGroupAfterRestore has each client's group read from before a gap, idle in it, and go on.
func TestGroupAfterRestore(t *testing.T) {
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			s := newScenario(t, target{Server: harness.Start(t, harness.Options{})}, c, "restored")
			want := slices.Concat(s.write("kept"), s.write("also"), s.write("safe"))
			s.server.Restore(t, s.server.Backup(t))
			consumer := s.start("consume", "g")
			s.expect(want, consumer)
			s.awaitFetches()
			want = append(want, s.write("new")...)
			s.expect(want, consumer)
			sameLines(t, "consumed", consumer.stop(), want)
		})
	}
}

var fetchCount = regexp.MustCompile(`sluice_request_duration_seconds_count\{[^}]*"Fetch"[^}]*\} (\d+)`)

// awaitFetches waits until the server has answered a few more, and checks that the client does not spin.
func (s *scenario) awaitFetches() {
	count := func() (n int) {
		_, metrics := s.server.Get(s, "/metrics")
		if found := fetchCount.FindStringSubmatch(metrics); found != nil {
			n, _ = strconv.Atoi(found[1])
		}
		return n
	}
	harness.Eventually(s, "a fetch", func() bool { return count() > 0 })
	before := count()
	time.Sleep(2 * time.Second)
	if n := count() - before; n > 200 {
		s.Errorf("the client made %d fetches in an idle gap", n)
	}
}
