package http

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAPanicIsLoggedAsAnErrorWithItsStack(t *testing.T) {
	for value, logged := range map[any]bool{"a bug": true, http.ErrAbortHandler: false} {
		var log strings.Builder
		server := httptest.NewServer(logPanics(slog.New(slog.NewTextHandler(&log, nil)), http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(value) })))
		resp, err := server.Client().Get(server.URL)
		if err == nil {
			resp.Body.Close()
			t.Errorf("%v: the client got the status %d", value, resp.StatusCode)
		}
		server.Close()
		if got := strings.Contains(log.String(), "level=ERROR") && strings.Contains(log.String(), "panics_test.go"); got != logged {
			t.Errorf("%v: the log has %q", value, &log)
		}
	}
}
