package transport

import (
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
)

func TestAPanicCostsOnlyItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer()
		s.opts.Logger = slog.New(slog.DiscardHandler)
		_, broken := s.connect(plainFrame)
		_, other := s.connect(plainFrame)
		broken.exchanges[0].Go(func() { panic("a bug") })
		synctest.Wait()
		if !errors.Is(broken.closed, errPanic) || other.closed != nil {
			t.Fatalf("the connections were closed with %v and %v", broken.closed, other.closed)
		}
	})
}
