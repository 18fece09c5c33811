package console

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/gateway/console/internal/pager"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/kafkawire"
)

// A search goes from the newest records back. It is made in steps, each a request that goes on from the last one's cursor. So the
// server keeps nothing for it, it stops when its browser does, and quotas pace it as they do any reader.
const (
	stepTime         = 500 * time.Millisecond
	stepBytes        = 32 << 20
	stepMatches      = 50
	searchFetchBytes = 1 << 20
	// A partition's turn ends at its share of stepMatches, but not before it has had this many.
	turnMatches = 8
	// pastRange starts the cursor of a search that is through with its range of time.
	pastRange = "."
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
	// The records within that range lie from floor on, and those written in the order of time before rangeEnd.
	floor, rangeEnd pager.Cursor
	// at is the place after what is still to be searched.
	at       pager.Cursor
	deadline time.Time
	// hasBegun is set at the first turn, which is always taken.
	hasBegun bool
}

func searchRecords(ctx context.Context, t *reading) (any, error) {
	s := &search{reading: t, searchStep: searchStep{Records: []record{}}}
	var err error
	s.condition, err = conditionOf(t.query)
	if err != nil {
		return nil, err
	}
	if err := s.locate(ctx); err != nil {
		return nil, err
	}
	// Producers choose the timestamps, so a record within the range can follow one beyond it.
	// What follows the range is therefore searched too, but last.
	s.deadline = time.Now().Add(stepTime)
	if !s.IsPastRange && s.goBack(ctx, s.floor) {
		s.IsPastRange, s.at = true, s.newest(t.Ends())
	}
	switch {
	case !s.IsPastRange:
		s.Next, s.Left = t.Format(s.at), s.between(s.floor, s.at)+s.between(s.rangeEnd, t.Ends())
	case !s.goBack(ctx, s.rangeEnd):
		s.Next, s.Left = pastRange+t.Format(s.at), s.between(s.rangeEnd, s.at)
	}
	s.searchStep.omissions = t.omissions()
	return s.searchStep, nil
}

// locate finds the range of time in the partitions, and where this step starts.
func (s *search) locate(ctx context.Context) (err error) {
	from, hasFrom, fromErr := s.number("from")
	to, hasTo, toErr := s.number("to")
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	if hasTo && to < from {
		return fail(http.StatusBadRequest, "The range of time ends before it starts.")
	}
	s.from, s.to, s.rangeEnd = math.MinInt64, math.MaxInt64, s.Ends()
	if hasFrom {
		s.from, s.floor = from, s.atTime(ctx, from)
	}
	if hasTo && to < math.MaxInt64 {
		s.to, s.rangeEnd = to, s.atTime(ctx, to+1)
	}
	if !s.query.Has("next") {
		s.at = s.newest(s.rangeEnd)
		return nil
	}
	var next string
	next, s.IsPastRange = strings.CutPrefix(s.query.Get("next"), pastRange)
	s.at, err = s.cursor(next)
	return err
}

// newest returns a place to go back from. A partition that has failed starts at its end, if it returns.
func (s *search) newest(ends pager.Cursor) pager.Cursor {
	at := pager.Cursor{}
	for _, p := range s.Partitions {
		at[p.Index] = ends.In(p)
		if p.Err != nil {
			at[p.Index] = math.MaxInt64
		}
	}
	return at
}

func (s *search) between(from, to pager.Cursor) (offsets int64) {
	for _, p := range s.Partitions {
		if p.Err == nil {
			offsets += p.Between(from.In(p), to.In(p))
		}
	}
	return offsets
}

// goBack gives the partitions a turn each, and reports whether all have reached floor.
func (s *search) goBack(ctx context.Context, floor pager.Cursor) bool {
	// A step may end before all have had a turn, so those come first that have been searched least.
	waiting := slices.SortedStableFunc(slices.Values(s.Partitions), func(a, b *pager.Partition) int {
		return cmp.Compare(a.Between(s.at.In(a), a.End), b.Between(s.at.In(b), b.End))
	})
	for {
		waiting = slices.DeleteFunc(waiting, func(p *pager.Partition) bool { return p.Err != nil || s.at.In(p) <= floor.In(p) })
		if len(waiting) == 0 {
			return true
		}
		for _, p := range waiting {
			if s.hasBegun && (s.isFull() || s.Bytes >= stepBytes || s.bill.Wait(quota.Consume).Wait > 0) {
				return false
			}
			s.hasBegun = true
			s.takeTurn(ctx, p, floor.In(p), max(stepMatches/len(waiting), turnMatches))
		}
	}
}

func (s *search) isFull() bool { return len(s.Records) >= stepMatches || time.Now().After(s.deadline) }

func (s *search) takeTurn(ctx context.Context, p *pager.Partition, floor int64, mostMatches int) {
	edge, enough := s.at.In(p), len(s.Records)+mostMatches
	reached, bytes := s.ReadBack(ctx, p, floor, edge, min(searchFetchBytes, s.bill.ReadLimit()), func(r kafkawire.Record) bool {
		if s.Searched > 0 && s.isFull() || len(s.Records) == enough {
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
	s.bill.Charge(quota.Consume, bytes)
	s.Bytes += bytes
	s.at[p.Index] = reached
	s.Passed += p.Between(reached, edge)
}
