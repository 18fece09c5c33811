package statefile

import (
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestAMissingRightIsFoundBeforeAnythingChanges(t *testing.T) {
	onBothEngines(t, func(t *testing.T, start func(...string) server) {
		s := start("--apply", file(t, `
users = [{ name = "deploy", password_env = "ALICE_PASSWORD" }]
topics = [{ name = "old" }, { name = "_schemas" }]
schemas = [{ subject = "gone-key", text = '"int"' }]
acls = [
	{ principal = "deploy", topic = "*", operations = ["create", "describe", "describe-configs"] },
	{ principal = "deploy", topic = "mine", prefix = true, operations = ["all"] },
]
`))
		deploy := s.as("deploy")
		deploy.expect(harness.ExitDenied, "apply --prune --yes "+file(t, `[[topics]]
name = "new"
seed = '`+file(t, "one")+`'
[[schemas]]
subject = "a:b/c-value"
text = '"int"'
compatibility = "NONE"
[[schemas]]
subject = ":.eu:mine"
text = '"int"'
id = 7
`), "Nothing was changed",
			`line 3: writing the seed takes the right to write on the topic "new"`,
			`line 4: adding to the subject "a:b/c-value" takes the right to write on the topic "a:b/c"`,
			`line 7: changing the settings of the subject "a:b/c-value" takes the right to alter-configs`,
			"line 8: keeping schemas' ids takes AlterConfigs",
			`pruning takes the right to delete on the topic "old"`,
			`pruning the subject "gone-key" takes the right to delete on the topic "gone"`)

		allowed := file(t, "topics = [{ name = 'mine', seed = '"+file(t, "one")+"' }]\nschemas = [{ subject = 'mine too', text = '\"int\"' }]")
		deploy.run("apply "+allowed, "Made 3 changes")
		s.run("apply --prune --yes "+allowed, "delete topic old", "The topic _schemas is kept")
	})
}
