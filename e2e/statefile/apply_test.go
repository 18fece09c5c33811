package statefile

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestApplyingAgainChangesOnlyWhatDiffers(t *testing.T) {
	onBothEngines(t, func(t *testing.T, start func(...string) server) {
		s := start()
		s.run("apply "+sample, "create tenant acme", "2 records")
		equal(t, s.run("apply --dry-run --prune "+sample), "")
		equal(t, s.as("alice").run("consume jobs"), "one\ntwo é\n")
		s.as("billing").run("consume orders")
		s.run("consume orders --decode", `{"id":1,"m":"ab"}`, `{"id":2,"m":"cd"}`)

		s.run("topic config orders retention.ms=5 segment.ms=600000")
		s.run("quota set user=acme.alice request_rate=5000")
		s.run("tenant set acme --max-partitions 21")
		s.http("PUT /config/money", `{"compatibility": "NONE"}`)
		rotated := s.as("admin", "ALICE_PASSWORD=another")
		const plan = `update tenant acme: max.partitions = 20 (was 21)
update subject money: remove compatibilityLevel (was "NONE")
update topic orders: retention.ms = 604800000 (was 5), remove segment.ms (was 600000)
update user acme.alice: set its password
update quota user=acme.alice: remove request_rate (was 5000)
`
		equal(t, rotated.expect(harness.ExitDrift, "apply --dry-run "+sample), plan)
		equal(t, rotated.run("apply "+sample), plan)
		equal(t, rotated.run("apply "+sample), "")
		s.as("alice", "SLUICE_PASSWORD=another").run("topic list")
		s.run("audit --action password.compare", "acme.alice", "UNACCEPTABLE_CREDENTIAL", "billing")
	})
}

func TestAFileWithAProblemChangesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, "--apply", sample)
	before := s.run("export")
	const good = "[[tenants]]\nname = 'new'\n[[topics]]\nname = 'new'\n" // The rest starts on line 5.
	for rest, words := range map[string]string{
		"[[topics]]\nname = 'orders'\npartitions = 2":                                                        "line 7: the topic orders has 3 partitions",
		"[[topics]]\nname = 'a'\n[topics.config]\nsegment.ms = 600000\nretension.ms = 1":                     "line 9: topic \"a\"",
		"[[topics]]\nname = 'orders'\n[topics.config]\ncleanup.policy = 'never'":                             "line 8: topic \"orders\"",
		"[[topics]]\nname = 'a'\nreplication_factor = 3":                                                     "line 7: topic \"a\"",
		"[[topics]]\nname = 'A'\ntenant = 'acme'":                                                            "line 5: topic \"acme.A\": a topic's name must match",
		"[[topics]]\nname = 'a'\ntenant = 'nobody'":                                                          "line 7: neither the file nor the server",
		"[[tenants]]\nname = 'acme'\nprefix = 'acme-2.'":                                                     "line 5: tenant \"acme\"",
		"[[tenants]]\nname = 'acme'\nlimits.max.partitions = 2\n[[topics]]\nname = 'acme.a'\npartitions = 2": "line 10: topic \"acme.a\": this would give",
		"[[quotas]]\nip = '10.0.0.1'\nrequest_rate = 1":                                                      "line 5: quotas of",
		"[[users]]\nname = 'alice'":                                                                          "line 5: a tenant's user logs in as",
		"[[users]]\nname = 'billing'\nno_password = true":                                                    "line 5: the user \"billing\" has a password",
		"[[schemas]]\nsubject = 'money'\ntext = '\"int\"'":                                                   "line 5: subject \"money\": this schema is incompatible",
		"[[schemas]]\nsubject = 'other'\nid = 2\ntext = '\"int\"'":                                           "line 5: subject \"other\": the id 2 is that of",
		"[[schemas]]\nsubject = 'money'\nid = 9\nversion = 1\ntext = '\"int\"'":                              "line 5: subject \"money\": version 1 is taken",
	} {
		s.expect(harness.ExitFailure, "apply "+file(t, good+rest), "state.toml, "+words)
	}
	s.as("billing").expect(harness.ExitDenied, "apply "+sample, "line 1", "may not list")
	equal(t, s.run("export"), before)

	// The server would judge this topic by the limit that the file raises.
	s.run("apply " + file(t, "[[tenants]]\nname = 'acme'\nlimits.max.partitions = 40\n[[topics]]\nname = 'acme.a'\npartitions = 30"))
}

func TestPruningAsksAndKeepsWhatTheCallerNeedsOrCannotSee(t *testing.T) {
	t.Parallel()
	s := start(t, "--apply", sample)
	s.run("apply " + file(t, `
acls = [
	{ principal = "deploy", cluster = true, topic = "*", operations = ["all"] },
	{ principal = "deploy", topic = "acme.jobs", operations = ["all"], deny = true },
]
users = [{ name = "deploy", password_env = "ALICE_PASSWORD" }]
topics = [{ name = "extra" }]
`))
	s.run("consume orders --group readers")
	path, deploy, before := file(t, "[[topics]]\nname = 'extra'"), s.as("deploy"), s.run("export")
	equal(t, deploy.run("apply "+path), "")
	deploy.expect(harness.ExitFailure, "apply --prune "+path, "delete topic orders", "--yes")
	equal(t, s.run("export"), before)

	out := deploy.try("y\n", "apply --prune "+path)
	contains(t, out.Stderr, "The user deploy is kept", "The tenant acme is kept", "Made ")
	after := deploy.run("export", "name = 'deploy'", "name = 'jobs'", "name = 'extra'", "cluster = true")
	if strings.Contains(after, "billing") || strings.Contains(after, "orders") {
		t.Fatalf("something was not pruned:\n%s", after)
	}
	s.http("GET /schemas/ids/3", "") // Records can still be decoded.
	s.expect(harness.ExitFailure, "apply --prune --yes "+file(t, "\n"), "is empty")
	s.run("apply --prune --yes "+path, "delete tenant acme", "delete user deploy")
	equal(t, s.run("apply --prune "+path), "")
}

func TestSchemaVersionsAreAddedInOrderAndOnce(t *testing.T) {
	t.Parallel()
	s := startWithoutLogins(t)
	entry := func(schema string) string { return "[[schemas]]\nsubject = 'n'\ntext = '" + schema + "'\n" }
	first := entry(`{ "type": "int" }`) + "metadata.properties.team = 'a'\n"
	s.run("apply "+file(t, first), "version 1")
	// The registry would give the second entry the id that the last brings.
	all := first + entry(`"long"`) + entry(`"double"`) + "metadata = '{}'\n[[schemas]]\nsubject = 'z'\nid = 2\ntext = '\"null\"'"
	equal(t, s.run("apply "+file(t, all)), "create schema n: version 2\ncreate schema n: version 3\ncreate schema z: version 1\n")
	equal(t, s.run("apply --prune "+file(t, all)), "")
	contains(t, s.http("GET /schemas/ids/2", ""), "null")
	s.expect(harness.ExitFailure, "apply "+file(t, entry(`["double", "null"]`)+entry(`"double"`)), "line 4", "cannot come before")
}

func TestServeAppliesItsFileOnceAndNeverPrunes(t *testing.T) {
	t.Parallel()
	s := start(t, "--apply", sample)
	s.run("topic create extra")
	s.Restart(t)
	contains(t, s.Log(), "changes=0")
	if strings.Contains(s.Log(), "ALICE_PASSWORD") {
		t.Error("a password's variable was taken for a misspelt setting")
	}
	s.run("topic list", "extra")
	equal(t, s.run("consume acme.jobs"), "one\ntwo é\n")

	bad := file(t, "[[topics]]\nname = 'a'\nconfig.retension.ms = 1")
	for _, command := range [][]string{{"config", "check"}, {"serve", "--ephemeral", "--listen", "127.0.0.1:0", "--http", "off"}} {
		out := harness.Run(t, s.Command(t, []string{"SLUICE_APPLY=" + bad}, command...), "")
		if out.Code != harness.ExitFailure {
			t.Fatalf("%v: %+v", command, out)
		}
		contains(t, out.Stderr, "line 3", "retension.ms")
	}
}
