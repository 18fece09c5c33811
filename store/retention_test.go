package store

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

const day = 24 * time.Hour

func TestHowLongARecordStays(t *testing.T) {
	for name, tc := range map[string]struct {
		byArrival  bool
		age, stays time.Duration
	}{
		"an old one by arrival":    {true, 30 * day, 7 * day},
		"a future one by arrival":  {true, -time.Hour, 7 * day},
		"by its stamp":             {false, 2 * day, 5 * day},
		"one that is about to go":  {false, 7*day - time.Minute, time.Minute},
		"one that arrives expired": {false, 30 * day, lateGrace},
	} {
		t.Run(name, func(t *testing.T) {
			mem, opts, clock := disk.NewMem(), tinyOptions(), new(testClock)
			opts.now = clock.now
			policy := &Policy{SegmentBytes: 1 << 20, SegmentAge: 7 * day, Delete: true, Retention: 7 * day, RetentionBytes: -1, ByArrival: tc.byArrival}
			s := openStepped(t, mem, opts)
			s.createLog("t").SetPolicy(policy)
			s.add(s.log("t"), kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: clock.now().Add(-tc.age).UnixMilli()}))
			start := func(s stepped) int64 {
				s.log("t").SetPolicy(policy)
				s.applyRetention()
				s.commit()
				bounds, _ := s.log("t").Bounds()
				return bounds.Start
			}
			clock.advance(tc.stays - time.Second)
			inEachLife(t, mem, s, func(s stepped) {
				if start(s) != 0 {
					t.Error("it has gone too soon")
				}
			})
			clock.advance(2 * time.Second)
			if start(s) != 1 {
				t.Error("it is still there")
			}
		})
	}
}

func TestRetentionLogsAtABoundedRate(t *testing.T) {
	var logged bytes.Buffer
	opts, clock := tinyOptions(), new(testClock)
	opts.now, opts.Logger = clock.now, slog.New(slog.NewTextHandler(&logged, nil))
	s := openStepped(t, disk.NewMem(), opts)
	const topics = 30
	for i := range topics {
		s.createLog(fmt.Sprint("t", i)).SetPolicy(&Policy{SegmentBytes: 1 << 20, SegmentAge: day, Delete: true, Retention: -1})
	}
	for range 11 {
		for l := range s.allLogs {
			s.add(l, plainBatch(1))
		}
		s.applyRetention()
		s.commit()
		s.tick()
		clock.advance(time.Second)
	}
	lines := strings.Split(strings.TrimSpace(logged.String()), "\n")
	if len(lines) != 2*(loggedTopics+1) || !strings.Contains(lines[0], "topic=t0 segments=1 bytes=69 by=retention.bytes") ||
		!strings.Contains(lines[len(lines)-1], "topics=20 segments=200") {
		t.Fatal(logged.String())
	}
}
