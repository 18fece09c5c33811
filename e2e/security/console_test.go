package security

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestTheConsoleOverTLS(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	s, _ := startTLS(t, a, "", "")
	url := "https://" + s.HTTPAddr + "/console/api/session"

	_, certified := get(t, url, a.client(a.issue("app")), nil)
	contains(t, certified, `"name":"CN=app,O=Tests","tenant":"","useIntervalMs":0`)

	login := strings.NewReader(fmt.Sprintf(`{"user": "admin", "password": %q}`, password("admin")))
	req, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, url, login)
	check(t, err)
	resp, err := (&http.Transport{TLSClientConfig: a.client(), DisableKeepAlives: true}).RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	contains(t, resp.Header.Get("Set-Cookie"), "__Host-sluice-")
	contains(t, resp.Header.Get("Set-Cookie"), "; Path=/; HttpOnly; Secure; SameSite=Strict")
}
