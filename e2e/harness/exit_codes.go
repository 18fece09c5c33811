package harness

// The exit codes that the manual promises to scripts.
const (
	ExitFailure     = 1
	ExitUsage       = 2
	ExitNotFound    = 3
	ExitExists      = 4
	ExitDenied      = 5
	ExitUnreachable = 6
	ExitDrift       = 7
)
