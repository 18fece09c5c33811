package front

import "github.com/sluice/sluice/gateway/internal/audit"

// Controls are what a test may do to an ephemeral server.
type Controls interface {
	// Reset discards all data, and records the entry in the new trail. It waits for the
	// requests that use the Backend, so it must not be called from within one.
	Reset(audit.Entry) error
	// Advertise sets the host:port that new clients of the main listener are told to dial.
	Advertise(address string) error
}
