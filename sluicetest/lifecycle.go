package sluicetest

import "testing"

// Reset returns the server to how Start left it, on the same addresses: with its state
// file and the topics of its options, and nothing else.
func (s *Server) Reset(t testing.TB) {
	t.Helper()
	if err := s.gateway.Reset(); err != nil {
		t.Fatalf("reset Sluice: %v", err)
	}
	s.seed(t)
}

// Crash ends the server as SIGKILL would. Its connections are cut, nothing is flushed, and
// its ports refuse connections until Restart. A test may also end with it down.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	if err := s.gateway.Crash(); err != nil {
		t.Fatalf("crash Sluice: %v", err)
	}
}

// Restart recovers from a Crash, on the same addresses, with all that was acknowledged.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	if err := s.gateway.Restart(); err != nil {
		t.Fatalf("restart Sluice: %v", err)
	}
}
