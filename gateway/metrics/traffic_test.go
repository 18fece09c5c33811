package metrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func scrapeText(t *testing.T, m *Metrics) string {
	t.Helper()
	w := httptest.NewRecorder()
	m.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatalf("status %d: %s", w.Code, w.Body)
	}
	return w.Body.String()
}

func expectLines(t *testing.T, scraped string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(scraped, "\n"+line+"\n") {
			t.Errorf("there is no line %s", line)
		}
	}
}

func TestTrafficHasBoundedSeriesThatAreText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New()
		for _, name := range []string{"a\xff", "a\xfe", "\"\n"} {
			m.Users.Of(name).FetchedBytes.Add(1)
		}
		for i := range maxSeries + 8 {
			m.Users.Of(fmt.Sprint(i)).FetchedBytes.Add(1)
		}
		expectLines(t, scrapeText(t, m), "sluice_user_fetched_bytes_total{user=\"a\ufffd\"} 2",
			`sluice_user_fetched_bytes_total{user="\"\n"} 1`, `sluice_user_fetched_bytes_total{user="(other)"} 10`)

		time.Sleep(trafficLifetime + time.Second)
		m.Users.Of("0").FetchedBytes.Add(1)
		if n := strings.Count(scrapeText(t, m), "\nsluice_user_fetched_bytes_total"); n != 2 {
			t.Errorf("%d series are left, want one user's and the others'", n)
		}
		m.Users.Of("new").FetchedBytes.Add(1)
		expectLines(t, scrapeText(t, m), `sluice_user_fetched_bytes_total{user="new"} 1`, `sluice_user_fetched_bytes_total{user="0"} 2`)
	})
}

func TestScrapeDoesNotWaitForASlowMeasurementOfLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New()
		defer m.Lag(func(_ context.Context, tally *GroupTally) {
			time.Sleep(3 * time.Second)
			for i := range int64(5 * maxSeries) {
				tally.Lag(fmt.Sprint(i), "t", i)
			}
		})()
		if strings.Contains(scrapeText(t, m), "sluice_group_lag") {
			t.Error("the scrape waited")
		}
		time.Sleep(3 * time.Second)
		scraped := scrapeText(t, m)
		expectLines(t, scraped, `sluice_group_lag{group="4000",topic="t"} 4000`, `sluice_group_lag{group="4999",topic="t"} 4999`)
		if n := strings.Count(scraped, "\nsluice_group_lag"); n != maxSeries {
			t.Errorf("there are %d series", n)
		}
	})
}
