package e2e

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestCLIEncodesAndDecodes(t *testing.T) {
	s := newShell(t)
	s.env = []string{"SLUICE_URL="} // The server says where its registry is.
	const order = `{"type":"record","name":"Order","fields":[{"name":"id","type":"int"}`
	s.expect("schema register t-value "+s.file("1.avsc", order+`]}`), "1")
	s.expect("schema register t-value "+s.file("2.avsc", order+`,{"name":"note","type":["null","string"],"default":null}]}`), "2")
	s.expect("schema register t-key "+s.file("k.avsc", `"string"`), "3")
	s.expect("schema register p "+s.file("p.proto", `syntax = "proto3"; message A {} message B { int32 n = 1; }`), "4")
	s.expect("schema register j "+s.file("j.json", `{"type":"object","properties":{"n":{"type":"integer"}}}`), "5")

	s.feed(`k={"id":1,"note":"hi"}`, "produce t --encode -K =")
	s.feed(`{"id":2}`, "produce t --value-schema t-value@1")
	s.feed(`{"n":3}`, "produce t --value-schema 4 --value-message B")
	s.feed(`{ "n": 4 }`, "produce t --value-schema j")
	const raw = "\x00\x00\x00\x00\x02\x02\x02\x04hi\n\x00\x00\x00\x00\x01\x04\n\x00\x00\x00\x00\x04\x02\x02\x08\x03\n\x00\x00\x00\x00\x05{\"n\":4}\n"
	s.feed(s.feed("", "consume t --json"), "produce copy --json")
	if got := s.feed("", "consume copy"); got != raw {
		t.Errorf("a pipe got %q", got)
	}
	const decoded = `"k"={"id":1,"note":"hi"} ={"id":2} ={"n":3} ={"n":4}`
	s.expect("consume t --decode -K =", decoded)
	if screen := s.onTerminal("consume t -K ="); strings.Join(strings.Fields(screen), " ") != decoded {
		t.Errorf("a terminal got %q", screen)
	}
	if screen := s.onTerminal("consume t --raw"); !strings.Contains(screen, `\x00`) {
		t.Errorf("with --raw, a terminal got %q", screen)
	}

	// The second line is plain JSON, with a header that names another schema. The third is a tombstone.
	more := `{"value":"{\"id\":5}","headers":[{"key":"__value_schema_id","value":"\u0000\u0000\u0000\u0000\u0004"}]}` + "\n" + `{"key":"k","value":null}`
	s.feed(s.feed("", "consume t -n 1 --decode --json")+more, "produce again --json --value-schema t-value --key-schema 3")
	s.expect("consume again --decode -K =", `"k"={"id":1,"note":"hi"} ={"id":5,"note":null} "k"=`)

	// A null under a schema is no tombstone, and a copy does not make it one.
	s.expect("schema register n-value "+s.file("n.avsc", `["null","string"]`), "6")
	s.feed("null", "produce n --encode")
	s.feed(s.feed("", "consume n --decode --json"), "produce n --json --encode")
	s.expect("consume n --decode", "null null")

	s.fails("{\"id\":6}\n\n{\"id\":\"7\"}\n", "produce t --encode", harness.ExitFailure, `line 3: value: it does not fit schema 2: id: "7" is not`)
	s.fails(`{"n":"x"}`, "produce t --value-schema j", harness.ExitFailure, "line 1: value: it does not fit schema 5: n:")
	s.fails("{}", "produce other --encode", harness.ExitNotFound, "other-value")
	s.fails("{}", "produce t --value-schema p --value-message C", harness.ExitFailure, "it has A, B")
}
