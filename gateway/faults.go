package gateway

import "github.com/sluice/sluice/internal/fault"

// Fault says which requests to fail on purpose, how often, and in what way. Its
// fields are the flags of "sluice fault add".
type Fault = fault.Fault

// AddFault starts a fault, and returns it with its id. It needs AllowFaults.
func (s *Server) AddFault(f Fault) (Fault, error) {
	f.ID = fault.NewID()
	return s.faults.Add(nil, f)
}

// Faults returns the faults with their hits, oldest first.
func (s *Server) Faults() []Fault {
	faults, _ := s.faults.List(nil, "") // A server that refuses faults has none.
	return faults
}

// ClearFaults ends all faults, and lets the requests that they delay go on.
func (s *Server) ClearFaults() {
	_ = s.faults.Clear(nil, "") // A server that refuses faults has none.
}
