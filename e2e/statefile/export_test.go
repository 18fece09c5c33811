package statefile

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestAnExportAppliedToAnEmptyServerExportsTheSame(t *testing.T) {
	onBothEngines(t, func(t *testing.T, start func(...string) server) {
		source := start("--apply", sample)
		// The tenant globex gets another prefix than the usual, and limits that its topic breaks.
		source.run("topic create globex.outside")
		source.run("tenant set globex")
		source.run("topic create globex-2.wide --partitions 4")
		source.run("tenant set globex --max-partitions 2 --topic-default retention.ms=1000")
		source.run("user set app")
		source.as("alice").run("user set app")
		source.run("user set CN=batch --no-password --max-groups 3")
		source.run("acl add Group:ops --cluster --operation describe --deny --host 10.0.0.0/8")
		source.run("quota set ip=10.1.2.3 connection_creation_rate=5")
		// The subject has a gap in its versions, and a past that its level would not allow.
		source.http("PUT /config/past", `{"compatibility": "NONE"}`)
		for _, schema := range []string{`"int"`, `"boolean"`, `"string"`} {
			source.register("past", schema)
		}
		source.http("DELETE /subjects/past/versions/2", "")
		source.http("PUT /config/past", `{"compatibility": "FULL", "normalize": true}`)
		source.register(":.eu:past", `"long"`)
		source.http("PUT /config/old-name", `{"alias": "past"}`)
		source.http("PUT /config", `{"compatibility": "FORWARD"}`)

		exported := source.run("export", "prefix = 'globex-2.'", "exempt_contents", "added_by_owner", "alias", "version = 3", "':.eu:past'")
		if strings.Contains(exported, "__") || strings.Contains(exported, "'"+password+"'") {
			t.Fatalf("the export has a hidden topic or a secret:\n%s", exported)
		}
		path, target := file(t, exported), start()
		target.expect(harness.ExitDrift, "apply --dry-run "+path, "create topic orders")
		target.run("apply "+path, "cannot log in until")
		equal(t, target.run("export"), exported)
		equal(t, target.run("apply --prune "+path)+source.run("apply --prune "+path), "")
		target.as("billing").expect(harness.ExitDenied, "topic list")
		source.as("billing").run("topic list")
		target.register("past-2", `"float"`) // No subject is left in IMPORT mode.
		target.register("past", `{"type": "string", "avro.java.string": "String"}`)
	})
}

func TestAnOwnerExportsAndAppliesItsOwnTenant(t *testing.T) {
	t.Parallel()
	s := start(t, "--apply", sample)
	exported := s.as("alice").run("export", "name = 'jobs'", "subject = 'jobs-value'", "principal = 'User:*'")
	if strings.Contains(exported, "acme") || strings.Contains(exported, "orders") {
		t.Fatalf("the export has names from outside:\n%s", exported)
	}
	s.run("tenant set globex")
	s.run("user set gina --tenant globex --owner")
	gina := s.as("gina")
	gina.run("apply --prune --yes "+file(t, exported), "The user gina is kept")
	gina.run("topic list", "jobs")
	gina.expect(harness.ExitFailure, "apply "+file(t, "[[users]]\nname = 'gina'"), "line 1", "lock itself out")
	gina.expect(harness.ExitFailure, "apply "+sample, "line 1", "short names")
	s.run("topic list", "globex.jobs", "acme.jobs", "orders")
	s.as("alice").run("topic list", "jobs") // Her namesake in globex has not taken her login.

	// The tenant's rules give this topic configs, which are no drift even to a member who may not list the rules.
	s.as("alice").run("apply " + file(t, `
users = [{ name = "bob", password_env = "ALICE_PASSWORD" }]
acls = [{ principal = "bob", topic = "own", operations = ["all"] }]
`))
	own := file(t, "topics = [{ name = 'own' }]")
	s.as("bob").run("apply "+own, "create topic own")
	s.as("bob").run("apply --dry-run " + own)
}

func TestTheRegistryIsTheServersOwn(t *testing.T) {
	t.Parallel()
	s, other := startWithoutLogins(t), startWithoutLogins(t)
	s.register("here", `"int"`)
	s.as("", "SLUICE_URL=").run("export", "subject = 'here'")
	s.expect(harness.ExitUsage, "export --url "+other.HTTPAddr, "another server's")
	s.expect(harness.ExitFailure, "apply "+file(t, "\n[[acls]]\nprincipal = 'a'\ncluster = true\noperations = 'all'"), "line 2", "need logins")
}
