package security

import (
	"net/http"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestHTTPNeedsTheSameLogin(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.addUser("monitor", onCluster(describe))
	s.addUser("tenant")
	for _, c := range []struct {
		path, user, password string
		want                 int
	}{
		{"/healthz", "", "", 200}, {"/readyz", "", "", 200}, {"/metrics", "", "", 401},
		{"/metrics", "monitor", password("monitor"), 200}, {"/metrics", "monitor", password("monitor"), 200},
		{"/metrics", "monitor", "wrong", 401}, {"/metrics", "unknown", "", 401}, {"/metrics", "tenant", password("tenant"), 403},
	} {
		status, _ := get(t, "http://"+s.HTTPAddr+c.path, nil, func(r *http.Request) {
			if c.user != "" {
				r.SetBasicAuth(c.user, c.password)
			}
		})
		if status != c.want {
			t.Errorf("%v: status %d", c, status)
		}
	}
}

func TestOtherOriginsCannotUseHTTP(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Config: "http_hosts = ['Sluice.example.com']\nadvertise = 'kafka.example.com:9092'"})
	for _, c := range []struct {
		host    string
		headers []string
		want    int
	}{
		{"localhost:8081", nil, 200}, {"[::1]:8081", nil, 200}, {"sluice:8081", nil, 200}, {"sluice.prod.svc.cluster.local", nil, 200},
		{"sluice.example.com:8081", nil, 200}, {"kafka.example.com", nil, 200},
		{"rebound.example.net:8081", nil, 403}, {"localhost.example.net", nil, 403},
		{"rebound.example.net", []string{"Sec-Fetch-Site", "same-origin"}, 403},
		{"localhost:8081", []string{"Origin", "http://localhost:8081"}, 200},
		{"localhost:8081", []string{"Origin", "http://localhost:3000"}, 403},
		{"localhost:8081", []string{"Origin", "null"}, 403},
		{"localhost:8081", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script"}, 403},
		{"localhost:8081", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"}, 403},
		{"localhost:8081", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200},
	} {
		status, _ := get(t, "http://"+s.HTTPAddr+"/metrics", nil, func(r *http.Request) {
			r.Host = c.host
			for i := 0; i < len(c.headers); i += 2 {
				r.Header.Set(c.headers[i], c.headers[i+1])
			}
		})
		if status != c.want {
			t.Errorf("%v: status %d", c, status)
		}
	}
}
