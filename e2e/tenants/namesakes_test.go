package tenants

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

// addOwnTopics lets every member of the tenants see one topic, named after its tenant.
func (s server) addOwnTopics(tenants ...string) {
	for _, name := range tenants {
		s.write(name, "of-"+name)
		s.run(name, "acl add * --operation read --topic *")
	}
}

// landsIn checks which tenant the logins lead to.
func (s server) landsIn(tenant string, logins ...sasl.Mechanism) {
	s.t.Helper()
	for _, login := range logins {
		topics, err := kadm.NewClient(s.Kafka(s.t, kgo.SASL(login))).ListTopics(harness.Context(s.t))
		check(s.t, err)
		equal(s.t, topics.Names(), []string{"of-" + tenant})
	}
}

// everyLogin returns PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
func everyLogin(user, password string) []sasl.Mechanism {
	hashed := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), hashed.AsSha256Mechanism(), hashed.AsSha512Mechanism()}
}

// setWithOwnSalt sets a password as Kafka's tools do.
func (s server) setWithOwnSalt(owner, user, password string) {
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		set := []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}}
		check(s.t, must(s.admin(owner).AlterUserSCRAMs(harness.Context(s.t), nil, set)).Error())
	}
}

// salt returns the salt and the iterations that anybody is told for a name.
func (s server) salt(name string) string {
	first := harness.Native[*nativewire.ScramServerFirst](harness.Dial(s.t, s.Addr), &nativewire.ScramClientFirst{Message: []byte("n,,n=" + name + ",r=nonce")})
	_, salt, _ := strings.Cut(string(first.Message), ",s=")
	return salt
}

func TestTwoTenantsUsersLogInUnderOneName(t *testing.T) { onBothEngines(t, usersLogInUnderOneName) }

func usersLogInUnderOneName(t *testing.T, s server) {
	s.addOwnTopics("acme", "globex")
	unknown := s.salt("bob")
	for _, tenant := range []string{"globex", "acme"} {
		s.run(tenant, "user set bob", "SLUICE_NEW_PASSWORD=of-"+tenant)
		for _, name := range []string{"bob", "acme.bob", "globex.bob", "nobody.bob"} {
			equal(t, s.salt(name), unknown)
		}
	}
	for _, tenant := range []string{"acme", "globex"} {
		s.landsIn(tenant, everyLogin("bob", "of-"+tenant)...)
		contains(t, s.run("bob", "topic list", "SLUICE_PASSWORD=of-"+tenant), "of-"+tenant)
	}

	// Either owner finds a failure in its trail, as it would if it alone had a bob.
	harness.Native[*nativewire.Error](harness.Dial(t, s.Addr), &nativewire.Authenticate{Username: "bob", Password: "wrong"})
	for _, tenant := range []string{"acme", "globex"} {
		contains(t, s.run(tenant, "audit --json --by bob"), `"failed"`)
	}

	// The later bob also logs in natively and over HTTP, and outlasts the earlier one.
	s.run("acme", "user set bob")
	contains(t, s.http("bob", "GET /subjects", ""), "200")
	conn := s.native("bob")
	s.run("globex", "user delete bob")
	harness.Native[*nativewire.Authenticated](conn, &nativewire.Authenticate{Username: "bob", Password: password})
	s.landsIn("acme", everyLogin("bob", password)...)
	s.run("acme", "user delete bob")
	awaitClose(t, conn)
}

func TestNoNewcomerTakesALoginOver(t *testing.T) { onBothEngines(t, noNewcomerTakesALoginOver) }

func noNewcomerTakesALoginOver(t *testing.T, s server) {
	check(t, s.AddTenant(harness.Context(t), "initech", password))
	s.addOwnTopics("acme", "globex", "initech")
	s.setWithOwnSalt("initech", "bob", "first")
	s.run("globex", "user set bob", "SLUICE_NEW_PASSWORD=second")
	s.landsIn("initech", everyLogin("bob", "first")...)
	s.landsIn("globex", everyLogin("bob", "second")...)

	// A salt of its own leaves the third bob PLAIN, and its full name.
	s.run("initech", "user delete bob")
	s.setWithOwnSalt("acme", "bob", "third")
	s.landsIn("globex", everyLogin("bob", "second")...)
	s.landsIn("acme", append(everyLogin("acme.bob", "third"), everyLogin("bob", "third")[0])...)

	// With one password, the name is the earlier user's, whatever the server remembers.
	s.run("globex", "user set bob", "SLUICE_NEW_PASSWORD=third")
	s.landsIn("globex", everyLogin("bob", "third")...)
}
