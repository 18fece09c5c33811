package lane_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/internal/lane"
)

func TestALaneKeepsOrderThroughAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		logger := slog.New(slog.NewTextHandler(&log, nil))
		var l lane.Lane
		var events []string
		l.Go(logger, func() { events = append(events, "first") }, nil)
		l.Go(logger, func() { panic("a bug") }, func(err error) {
			if errors.Is(err, lane.ErrPanic) {
				events = append(events, "answered")
			}
			panic("another bug")
		})
		l.Go(logger, func() { events = append(events, "last") }, nil)
		synctest.Wait()

		if !slices.Equal(events, []string{"first", "answered", "last"}) || !l.Idle() {
			t.Errorf("the lane did %q, and idle is %v", events, l.Idle())
		}
		for _, want := range []string{"level=ERROR", `panic="a bug"`, `panic="another bug"`, "lane_test.go"} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %s:\n%s", want, &log)
			}
		}
	})
}

func TestDoAllocatesNothing(t *testing.T) {
	runs := 0
	allocations := testing.AllocsPerRun(9, func() {
		lane.Do(nil, func() { runs++ }, func(error) { runs-- })
	})
	if allocations != 0 || runs != 10 {
		t.Errorf("%v allocations in each of %d runs", allocations, runs)
	}
}
