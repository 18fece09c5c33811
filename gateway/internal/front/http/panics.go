package http

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/sluice/sluice/internal/lane"
)

// logPanics logs a handler's panic as an error. net/http would put it among the
// failed handshakes and broken connections, which are logged at debug level.
func logPanics(logger *slog.Logger, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			value := recover()
			if value == nil {
				return
			}
			if err, _ := value.(error); !errors.Is(err, http.ErrAbortHandler) {
				_ = lane.Report(logger.With("client", r.RemoteAddr), value)
			}
			// Part of the answer may have been sent, so only closing tells the client.
			panic(http.ErrAbortHandler)
		}()
		next.ServeHTTP(w, r)
	})
}
