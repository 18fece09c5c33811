package statefile

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/tenancy"
)

func sideFiles(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func readAndCheck(dir, document string) (*File, error) {
	f, err := Parse("state.toml", dir, strings.NewReader(document))
	if err != nil {
		return nil, err
	}
	return f, f.Check(tenancy.Server{Logins: true, Embedded: true})
}

func TestEachProblemNamesItsLine(t *testing.T) {
	dir := sideFiles(t, map[string]string{"two-lines": "a\nb\n", "bad.jsonl": "{\"value\": 1}\n\n{\"valu\": 1}", "words": "1\nx\n"})
	const topic, number = "[[topics]]\nname = 'a'\n", "[[schemas]]\nsubject = 's'\ntext = '\"int\"'\n"
	for document, want := range map[string]string{
		"\n[[topic]]":                                   `line 2: unknown key "topic"; did you mean "topics"?`,
		"[topics.orders]":                               "line 1: topics must be a list of tables, each under its own [[topics]]",
		topic + "Partitions = 1":                        `line 3: unknown key "Partitions"; did you mean "partitions"?`,
		topic + "partitions = '3'":                      "line 3: partitions must be a whole number",
		topic + "partitions = 0":                        "line 3: partitions must be a whole number",
		topic + "name = 'b'":                            "line 3: this is not valid TOML",
		topic + "\n" + topic:                            `line 5: the topic "a" is on line 1 already`,
		"[[topics]]\rname = “a”":                        "line 2: this is not valid TOML: it has the character U+201C",
		topic + strings.Repeat("a.", 100_000) + "b = 1": "line 3: a table has at most",
		"[[topics]]\npartitions = 1":                    "line 1: this entry has no name",
		"topics = [\n{name = 'a'},\n{name = 'b c'},\n]": "line 3: ",
		topic + "[[topics]]\nname = 'b'\n[topics.config]\n\nretention.ms = 'soon'":                                "line 7: retention.ms",
		topic + "[topics.config]\nretention.ms = 1\n'retention.ms' = 2":                                           `line 5: "retention.ms" is on line 4 already`,
		topic + "config.cleanup.policy = 'never'":                                                                 `line 3: topic "a": invalid config`,
		topic + "seed = 'missing'":                                                                                "line 3: file: open",
		topic + "seed = {file = 'bad.jsonl', json = true}":                                                        "bad.jsonl, line 3: unknown field",
		topic + "seed = 'words'\nconfig.cleanup.policy = 'compact'":                                               "words, line 1: it has no key",
		topic + "seed = 'words'\nconfig.confluent.value.schema.validation = true":                                 "words, line 1: the topic checks its values",
		topic + "seed = {file = 'words', value_schema = 's'}\n" + number:                                          "words, line 2: ",
		"[[users]]\nname = 'a'\npassword = 'hunter2'":                                                             "line 3: a password does not belong",
		"[[users]]\nname = 'a'\npassword = hunter2":                                                               "line 3: this is not valid TOML",
		"[[users]]\nname = 'a'\npassword_env = 'NO_SUCH_VARIABLE'":                                                `line 3: the variable "NO_SUCH_VARIABLE" is not set`,
		"[[users]]\nname = 'a'\npassword_file = 'two-lines'":                                                      "line 3: password_file",
		"[[users]]\nname = 'admin'":                                                                               "line 1: the user admin",
		"[[users]]\nname = 'a'\nowner = true":                                                                     "line 1: the user \"a\" is in no tenant",
		"[[tenants]]\nname = 'Acme'":                                                                              "line 2: a tenant's name",
		"[[tenants]]\nname = 'a'\nlimits.max.topics = 1":                                                          "line 3: there is no limit",
		"[[tenants]]\nname = 'a'\nlimits.topic.rule.partitions = '2..'\n[[topics]]\nname = 'a.b'\npartitions = 1": "line 6: topic \"a.b\": partitions must be at least 2",
		"[[acls]]\nprincipal = 'a'\ntopic = 'b'\noperations = ['reed']":                                           `line 4: "reed" is not an operation`,
		"[[acls]]\nprincipal = 'a'\ntopic = 'b'\noperations = 'read'\nhost = 'db'":                                "line 5: a host is",
		"[[quotas]]\nuser = 'a'\nrequest_rate = 0":                                                                "line 3: request_rate",
		"[[quotas]]\nuser = 'a'\n[[quotas]]\nuser = 'a'":                                                          "line 3: the quotas of",
		"[[schemas]]\nsubject = 's'\ntext = '{'":                                                                  "line 1: subject \"s\": Invalid schema",
		number + "compatibility = 'sideways'":                                                                     "line 4: Invalid compatibility level",
		number + number:                                                                                           "line 4: subject \"s\": this is the same schema as on line 1",
		number + strings.Replace(number, "int", "string", 1):                                                      "line 4: subject \"s\": this schema is incompatible",
		number + "references = [{name = 'x', subject = 's'}]":                                                     "line 1: subject \"s\": its references lead back",
	} {
		_, err := readAndCheck(dir, document)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, "\n") {
			t.Errorf("%q: got %v, want only %q", document, err, want)
		}
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	saved := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	dir := sideFiles(t, map[string]string{"seed": saved("é\n\nb\n"), "password": saved("secret\n"), "s.AVSC": saved("\"int\"\n")})
	f, err := readAndCheck(dir, saved(`
topics = [{ name = "a", seed = "seed", config = { retention.ms = "7d", "cleanup.policy" = ["delete"] } }]
users = [{ name = "u", password_file = "password" }]
schemas = [{ subject = "s", file = "s.AVSC" }]
`))
	if err != nil {
		t.Fatal(err)
	}
	a := f.topics["a"]
	got := fmt.Sprintln(a.configs, len(a.seed.records), string(a.seed.records[0].value.Bytes()), f.users["u"].password.secret)
	if want := "map[cleanup.policy:{delete 2} retention.ms:{604800000 2}] 2 é secret\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	manual, err := os.ReadFile("../docs/state-file.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("BILLING_PASSWORD", "a")
	t.Setenv("ALICE_PASSWORD", "b")
	dir := sideFiles(t, map[string]string{"orders.txt": "a", "order.avsc": `"int"`, "payments.jsonl": `{"value": 1}`})
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(examples) == 0 {
		t.Fatal("found no example")
	}
	for _, example := range examples {
		if _, err := readAndCheck(dir, example[1]); err != nil {
			t.Errorf("%s: %v", example[1], err)
		}
	}
}
