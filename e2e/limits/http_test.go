package limits

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func checkHealth(t *testing.T, s *harness.Server) {
	t.Helper()
	for _, path := range []string{"/healthz", "/readyz"} {
		if status, answer := request(t, http.MethodGet, "http://"+s.HTTPAddr+path, ""); status != http.StatusOK {
			t.Errorf("%s answered %d: %s", path, status, answer)
		}
	}
}

func TestHTTPClientsPastTheLimitAreToldSo(t *testing.T) {
	t.Parallel()
	const limit = 4
	s := harness.Start(t, harness.Options{Config: fmt.Sprint("limits.max_http_clients = ", limit)})
	// These are being served for as long as their bodies are incomplete.
	var slow []*harness.Conn
	for range limit {
		c := harness.Dial(t, s.HTTPAddr)
		c.Send([]byte("PUT /config HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Length: 24\r\n\r\n"))
		_, err := io.ReadFull(c, make([]byte, len("HTTP/1.1 100 Continue\r\n\r\n")))
		must(t, err)
		slow = append(slow, c)
	}
	// There are more of these than spare connections, and still each gets an answer.
	var clients sync.WaitGroup
	for range 400 {
		clients.Go(func() {
			status, answer := request(t, http.MethodGet, "http://"+s.HTTPAddr+"/subjects", "")
			if status != http.StatusServiceUnavailable || !strings.Contains(answer, `"error_code":503`) || !strings.Contains(answer, "limits.max_http_clients") {
				t.Errorf("got %d: %s", status, answer)
			}
		})
	}
	checkHealth(t, s)
	clients.Wait()

	// Nor do connections that never finish a header keep a health check out. Only as
	// many are closed as it takes to make room, so it has not waited for them to time out.
	var stalled []*harness.Conn
	for range 300 {
		c := harness.Dial(t, s.HTTPAddr)
		c.Send([]byte("GET /healthz"))
		stalled = append(stalled, c)
	}
	checkHealth(t, s)
	stalled[200].Send([]byte(" HTTP/1.0\r\n\r\n"))
	if answer, err := io.ReadAll(stalled[200]); !strings.Contains(string(answer), "200 OK") {
		t.Errorf("a slow client that was not in the way got %q, error %v", answer, err)
	}

	for _, c := range slow {
		c.Send([]byte(`{"compatibility":"NONE"}`))
		if answer, err := io.ReadAll(c); !strings.Contains(string(answer), "200 OK") {
			t.Errorf("a client within the limit got %q, error %v", answer, err)
		}
	}
	if got := s.Metrics(t)[`sluice_limit_refusals_total{limit="limits.max_http_clients"}`]; got != 400 {
		t.Errorf("%v refusals were counted", got)
	}
	if lines := strings.Count(s.Log(), "limit=limits.max_http_clients"); lines == 0 || lines > 10 {
		t.Errorf("%d lines were logged", lines)
	}
}

func TestHealthIsAnsweredWhileLoginsFail(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Env: []string{"SLUICE_ADMIN_PASSWORD=the new one"}})
	for range 300 {
		// That is admin:stale.
		harness.Dial(t, s.HTTPAddr).Send([]byte(strings.Repeat("GET /subjects HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic YWRtaW46c3RhbGU=\r\n\r\n", 20)))
	}
	harness.Eventually(t, "logins to fail", func() bool { return strings.Contains(s.Log(), "login failed") })
	for range 20 {
		checkHealth(t, s)
	}
}
