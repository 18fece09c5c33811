package lag

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

// One request asks about at most this many groups or partitions, and bytes of names.
// The groups are few because each may have hundreds of offsets, which the console
// decodes in the server's own memory.
const (
	groupsPerRequest     = 50
	partitionsPerRequest = 5000
	nameBytesPerRequest  = 256 << 10
)

// inPieces calls ask with runs of names that weigh at most maxWeight together, or with one name.
func inPieces(names []string, maxWeight int, weigh func(name string) int, ask func([]string) error) error {
	start, weight, bytes := 0, 0, 0
	for end, name := range names {
		weight += weigh(name)
		bytes += len(name)
		if end > start && (weight > maxWeight || bytes > nameBytesPerRequest) {
			if err := ask(names[start:end]); err != nil {
				return err
			}
			start, weight, bytes = end, weigh(name), len(name)
		}
	}
	if start == len(names) {
		return nil
	}
	return ask(names[start:])
}

// skipDenied calls ask with all names but those that the user may not describe. One
// such name fails a whole call of kadm, so it is sought by halving.
func skipDenied(names []string, ask func([]string) error) error {
	if len(names) == 0 {
		return nil // To kadm, none means all.
	}
	err := ask(names)
	if !denied(err) {
		return err
	}
	if len(names) == 1 {
		return nil
	}
	if err := skipDenied(names[:len(names)/2], ask); err != nil {
		return err
	}
	return skipDenied(names[len(names)/2:], ask)
}

func denied(err error) bool {
	return errors.Is(err, kerr.GroupAuthorizationFailed) || errors.Is(err, kerr.TopicAuthorizationFailed)
}
