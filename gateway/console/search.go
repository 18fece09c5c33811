package console

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"time"

	"github.com/sluice/sluice/gateway/console/internal/pager"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/kafkawire"
)

// A search is made in steps, each a request that goes on from the last one's cursor. So the
// server keeps nothing for it, it stops when its browser does, and quotas pace it as they do any reader.
const (
	stepTime         = 500 * time.Millisecond
	stepBytes        = 32 << 20
	stepMatches      = 50
	searchFetchBytes = 1 << 20
)

type searchStep struct {
	Records []record `json:"records"`
	// Next is empty after the last step.
	Next string `json:"next"`
	// Searched and Bytes count the records of this step. Undecoded counts those that could be searched only as bytes.
	Searched  int64 `json:"searched"`
	Bytes     int   `json:"bytes"`
	Undecoded int64 `json:"undecoded"`
	// Passed counts the offsets of this step, and Left those still to come.
	Passed int64 `json:"passed"`
	Left   int64 `json:"left"`
	// IsPastRange says that what is left can hold only records that were written out of the order of time.
	IsPastRange bool `json:"isPastRange"`
	omissions
}

type search struct {
	*reading
	searchStep
	condition *condition
	// from and to are milliseconds, and both are included.
	from, to int64
	at       pager.Cursor
	deadline time.Time
}

func searchRecords(ctx context.Context, t *reading) (any, error) {
	s := &search{reading: t, searchStep: searchStep{Records: []record{}}}
	var err error
	s.condition, err = conditionOf(t.query)
	if err != nil {
		return nil, err
	}
	rangeEnd, err := s.locate(ctx)
	if err != nil {
		return nil, err
	}
	// Producers choose the timestamps, so a record within the range can follow one beyond it.
	// The rest of the topic is therefore searched too, but last.
	s.deadline = time.Now().Add(stepTime)
	s.IsPastRange = s.advance(ctx, rangeEnd)
	if !s.IsPastRange || !s.advance(ctx, t.Ends()) {
		s.Next = t.Format(s.at)
	}
	for _, p := range t.Partitions {
		if p.Err == nil {
			s.Left += p.Between(s.at.In(p), p.End)
		}
	}
	s.Bytes, s.searchStep.omissions = t.fetchedBytes, t.omissions()
	return s.searchStep, nil
}

// locate finds where this step starts, and returns where the first records beyond the range of time are.
func (s *search) locate(ctx context.Context) (rangeEnd pager.Cursor, err error) {
	from, hasFrom, fromErr := s.number("from")
	to, hasTo, toErr := s.number("to")
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	if hasTo && to < from {
		return nil, fail(http.StatusBadRequest, "The range of time ends before it starts.")
	}
	s.from, s.to, s.at, rangeEnd = math.MinInt64, math.MaxInt64, pager.Cursor{}, s.Ends()
	if hasFrom {
		s.from = from
	}
	if hasTo && to < math.MaxInt64 {
		s.to, rangeEnd = to, s.atTime(ctx, to+1)
	}
	if s.query.Has("after") {
		s.at, err = s.cursor("after")
	} else if hasFrom {
		s.at = s.atTime(ctx, from)
	}
	return rangeEnd, err
}

// advance gives the partitions a fetch each in turn, and reports whether all have reached end.
func (s *search) advance(ctx context.Context, end pager.Cursor) bool {
	for isDone := false; !isDone; {
		isDone = true
		for _, p := range s.Partitions {
			if p.Err != nil || s.at.In(p) >= end.In(p) {
				continue
			}
			if s.fetchedBytes > 0 && (s.isFull() || s.fetchedBytes >= stepBytes || s.bill.Wait(quota.Consume).Wait > 0) {
				return false
			}
			s.searchFetch(ctx, p, end.In(p))
			isDone = false
		}
	}
	return true
}

func (s *search) isFull() bool { return len(s.Records) >= stepMatches || time.Now().After(s.deadline) }

func (s *search) searchFetch(ctx context.Context, p *pager.Partition, end int64) {
	start, charged := s.at.In(p), s.fetchedBytes
	next := s.Read(ctx, p, start, end, min(searchFetchBytes, s.bill.ReadLimit()), func(r kafkawire.Record) bool {
		if s.Searched > 0 && s.isFull() {
			return false
		}
		s.Searched++
		if r.Timestamp < s.from || r.Timestamp > s.to {
			return true
		}
		isMatch, isUndecoded := s.condition.matches(ctx, s.fields, r)
		if isUndecoded {
			s.Undecoded++
		}
		if isMatch {
			s.Records = append(s.Records, s.fields.show(ctx, p.Index, r, inList))
		}
		return true
	})
	s.bill.Charge(quota.Consume, s.fetchedBytes-charged)
	s.at[p.Index] = next
	s.Passed += p.Between(start, next)
}
