//go:build interop

package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/issuer"
)

const loginPage = "Log in to Sluice"

func (b browser) offers(tabs string) {
	b.t.Helper()
	b.holds(`[...document.querySelectorAll("#pages a")].map((a) => a.innerText).filter((tab) => tab !== "Schemas").join(" ") === ` + quote(tabs))
}

func TestLoggingInAndOutInChromium(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s site) {
		b := openBrowser(t, s.Server)
		b.open("topic?name=orders&tab=configs")
		b.fill("user", "admin")
		b.fill("password", "a guess")
		b.press("\r")
		b.shows(loginPage, "Wrong user name or password.", "!Use a token", "!Topics")
		b.photograph("login")
		b.logIn("admin")
		b.shows("orders", "cleanup.policy", "admin Log out")
		b.holds(`document.cookie === ""`)

		s.Restart(t)
		b.reload()
		b.shows("cleanup.policy", "admin Log out")
		b.click("Log out")
		b.shows(loginPage, "!has ended")

		b.logIn("billing")
		b.shows("payments", "!orders", "!Create topic")
		b.offers("Topics Groups")
		b.holds(`location.hash === "#/topics" && !document.querySelector(".notice")`)
		b.photograph("few-rights")
		s.admin("", "user delete billing --yes")
		b.shows(loginPage, "Your session has ended.")

		s.admin("", "user set newcomer")
		b.open("")
		b.logIn("newcomer")
		b.shows("Nothing to show yet")
		b.offers("")
	})
}

func TestAPageThatOnlyPollsIsLoggedOutInBrowser(t *testing.T) {
	const idle = 10 * time.Second
	s := startWithLogins(t, nil, "SLUICE_CONSOLE_SESSION_IDLE_TIMEOUT="+idle.String())
	b := s.browse("admin")
	for start := time.Now(); time.Since(start) < idle*3/2; time.Sleep(idle / 10) {
		b.click("Quotas")
	}
	b.shows("No quota is set")
	b.shows(loginPage, "Your session has ended.")
	b.logIn("admin")
	b.shows("No quota is set")
}

func TestLoggingInWithATokenInBrowser(t *testing.T) {
	i := issuer.Start(t, time.Hour)
	b := openBrowser(t, harness.Start(t, harness.Options{Env: append(i.Env(), "SLUICE_AUTH_SUPERUSERS=oidc:ann")}))
	b.open("limits")
	b.click("Use a token")
	b.photograph("login-token")
	b.fill("token", "Bearer "+i.Token("ann", issuer.Claims{"exp": time.Now().Add(20 * time.Second).Unix()})+"\n")
	b.click("Log in")
	b.shows("oidc:ann Log out", "Shared limits")
	b.shows(loginPage)
}

func TestTwoServersOnOneHostInBrowser(t *testing.T) {
	first, second := startSite(t), startSite(t)
	b := first.browse("admin")
	visit := func(url string) { b.run(chromedp.Navigate(url)) }
	visit("http://" + second.HTTPAddr + "/console/")
	b.logIn("billing")
	visit("http://" + first.HTTPAddr + "/console/")
	b.shows("admin Log out")
	b.click("Log out")
	b.shows(loginPage)
	visit("http://" + second.HTTPAddr + "/console/")
	b.shows("billing Log out")
}

// The other port is of the same site, so the browser sends the cookie with its page's form.
func TestAPageOnAnotherPortChangesNothingInBrowser(t *testing.T) {
	for name, env := range map[string][]string{"with logins": {"SLUICE_ADMIN_PASSWORD=" + password}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			s := site{harness.Start(t, harness.Options{Env: env}), t}
			b := openBrowser(t, s.Server)
			if env != nil {
				b.logIn("admin")
			}
			other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `<!doctype html><form method=post enctype=text/plain action="http://%s/console/api/topics">
					<input name='{"name":"forged","configs":{"retention.ms":"1' value='"}}'><button>Send</button></form>`, s.HTTPAddr)
			}))
			defer other.Close()
			b.run(chromedp.Navigate(other.URL))
			b.click("Send")
			b.shows("pages from other origins cannot use this server")
			if _, topics := s.get("admin", "/console/api/topics"); strings.Contains(topics, "forged") {
				t.Error(topics)
			}
		})
	}
}
