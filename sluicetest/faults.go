package sluicetest

import (
	"testing"

	"github.com/sluice/sluice/gateway"
)

// Fault says which requests to fail on purpose, how often, and in what way. Its fields are
// the flags of "sluice fault add": Request, Topic, Group, ClientID and User match; Times, or
// Probability and Seed, choose; Error, Delay, Disconnect, LoseReply, Throttle and Rebalance act.
type Fault = gateway.Fault

// AddFault starts a fault, which lasts until its Times are spent or it is cleared.
// It returns a function that counts its hits until it is cleared.
func (s *Server) AddFault(t testing.TB, f Fault) (hits func() int) {
	t.Helper()
	added, err := s.gateway.AddFault(f)
	if err != nil {
		t.Fatalf("add a fault: %v", err)
	}
	return func() int {
		for _, f := range s.Faults() {
			if f.ID == added.ID {
				return f.Hits
			}
		}
		return 0
	}
}

// Faults returns the faults with their hits, oldest first.
func (s *Server) Faults() []Fault { return s.gateway.Faults() }

// ClearFaults ends all faults, and lets the requests that they delay go on.
func (s *Server) ClearFaults() { s.gateway.ClearFaults() }
