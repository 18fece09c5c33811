package limit

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEveryRefusalIsCountedAndFewAreLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		l := New("limits.max_things", 3, func() int { return 3 })
		l.LogTo(slog.New(slog.NewTextHandler(&log, nil)))
		for range 100 {
			l.Refused("thing", "x")
		}
		time.Sleep(logInterval)
		l.Refused("thing", "y")

		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		if len(lines) != 2 || !strings.HasSuffix(lines[1], "limit=limits.max_things max=3 refusals=101 thing=y") {
			t.Errorf("the log is:\n%s", log.String())
		}
		if got := l.Refusals(); got != 101 {
			t.Errorf("%d refusals were counted", got)
		}
	})
}
