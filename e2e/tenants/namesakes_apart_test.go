package tenants

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/sluice/sluice/e2e/harness"
)

func (s server) failToLogIn(user, clientID string) {
	s.t.Helper()
	kafka := s.Kafka(s.t, kgo.SASL(plain.Auth{User: user, Pass: "wrong"}.AsMechanism()), kgo.ClientID(clientID))
	defer kafka.Close()
	contains(s.t, kafka.Ping(harness.Context(s.t)), "SASL_AUTHENTICATION_FAILED")
}

func TestAFailedLoginShowsNamesakesNoClientID(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s server) {
		s.run("admin", "user set outsider")
		s.run("acme", "user set bob")
		for _, name := range []string{"outsider", "bob", "acme.bob"} {
			s.run("globex", "user set "+name)
			s.failToLogIn(name, "payroll-of-"+name)
		}
		const failures = "audit --json --action login --result failed"
		trail := s.run("globex", failures)
		contains(t, trail, `"user":"outsider"`, `"user":"bob"`, `"user":"acme.bob"`)
		equal(t, strings.Contains(trail, "payroll"), false)

		// Under its full name, the failure is that user's own.
		contains(t, s.run("acme", failures), "payroll-of-acme.bob")
		contains(t, s.run("admin", failures), "payroll-of-outsider")
	})
}

func TestTheOperatorIsToldWhichNamesakeIsMeant(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s server) {
		s.run("admin", "user set bob")
		s.run("acme", "user set bob", "SLUICE_NEW_PASSWORD=of-acme")
		s.refuses("admin", "user set bob --tenant acme --owner", 1, `give its full name, "acme.bob"`)
		contains(t, s.run("admin", "user set acme.bob --tenant acme"), "is a member of tenant acme")
		s.run("acme", "user delete bob")
		contains(t, s.run("admin", "user set bob --tenant acme"), "logs in as bob")

		s.run("admin", "user set bob --tenant globex", "SLUICE_NEW_PASSWORD=of-globex")
		contains(t, s.run("admin", "user delete bob"), "Deleted user acme.bob.")
		contains(t, s.run("globex", "user delete bob"), "Deleted user bob.")
	})
}

func TestRenewingALoginDoesNotLeadToANamesake(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s server) {
		conn := harness.Dial(t, s.Addr)
		logIn := func(password string) error {
			conn.Kafka(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
			resp := conn.Kafka(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00bob\x00" + password)})
			return kerr.ErrorForCode(resp.(*kmsg.SASLAuthenticateResponse).ErrorCode)
		}
		s.run("acme", "user set bob", "SLUICE_NEW_PASSWORD=of-acme")
		s.run("globex", "user set bob", "SLUICE_NEW_PASSWORD=of-globex")
		check(t, logIn("of-globex"))
		s.run("globex", "user set bob", "SLUICE_NEW_PASSWORD=changed")
		check(t, logIn("changed"))
		equal(t, logIn("of-acme"), kerr.SaslAuthenticationFailed)
	})
}

// Each dot of a name that could be a user's costs a look-up, and the name's sender has not logged in.
func TestANameLongerThanAnyUsersIsNotSearchedDotByDot(t *testing.T) {
	t.Parallel()
	s := start(t, nil, "acme")
	longest := strings.Repeat("b", 255)
	s.run("acme", "user set "+longest)
	equal(t, s.salt("acme."+longest), s.salt(longest))
	equal(t, s.salt("nobody."+longest), s.salt(longest))
	equal(t, s.salt(strings.Repeat(".", 1000)+longest) == s.salt(longest), false)
}
