package metrics

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottledTenantsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New()
		series := func() (int, string) {
			page := httptest.NewRecorder()
			m.Handler().ServeHTTP(page, httptest.NewRequest("GET", "/", nil))
			return strings.Count(page.Body.String(), "\nsluice_throttled_total{"), page.Body.String()
		}
		for i := range 5 * maxTenants {
			m.Throttled("kafka", "request_rate", fmt.Sprint("client:\"\n", i), time.Second)
		}
		if n, page := series(); n != maxTenants+1 || !strings.Contains(page, `tenant="other"} 400`) {
			t.Fatalf("%d series", n)
		}
		time.Sleep(2 * tenantLifetime)
		m.Throttled("kafka", "request_rate", "user:late", time.Second)
		if n, page := series(); n != 2 || !strings.Contains(page, "user:late") {
			t.Fatalf("%d series once the others are quiet", n)
		}
	})
}
