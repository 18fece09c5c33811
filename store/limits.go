package store

import "github.com/sluice/sluice/internal/limit"

// Limits returns the limits on producers and on aborted transactions.
func (s *Store) Limits() []*limit.Limit { return []*limit.Limit{s.producerLimit, s.abortedLimit} }

func (s *Store) makeLimits() {
	s.producerLimit = limit.New("limits.max_producers", s.opts.MaxProducers, func() int { return s.readCensus().producers })
	s.abortedLimit = limit.New("limits.max_aborted_transactions", s.opts.MaxAborted, func() int { return s.readCensus().aborted })
}

func (s *Store) readCensus() census {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.census
}
