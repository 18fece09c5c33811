package harness

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// Metrics scrapes a server that has no logins.
func (s *Server) Metrics(t testing.TB) map[string]float64 {
	t.Helper()
	status, body := s.Get(t, "/metrics")
	if status != http.StatusOK {
		t.Fatalf("/metrics answered %d: %s", status, body)
	}
	return ParseMetrics(t, body)
}

// ParseMetrics returns the value of each series, under its name and labels as they are printed.
func ParseMetrics(t testing.TB, scraped string) map[string]float64 {
	t.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(scraped) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[space+1:]), 64)
		if err != nil {
			t.Fatalf("%q is not a series: %v", line, err)
		}
		values[line[:space]] = value
	}
	return values
}
