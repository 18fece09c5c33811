package protobuf_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/internal/formattest"
	"github.com/sluice/sluice/registry/protobuf"
)

func TestWhatJavaSends(t *testing.T) {
	formattest.Decodes(t, language.Parse(t, message(javaMap("LabelsEntry"))), "\x00\x0a\x05\x0a\x01k\x10\x07", `{"labels":{"k":7}}`)
	language.Parse(t, `syntax = "proto3"; package io.confluent.shop; message M { int32 n = 1 [(confluent.field_meta) = {doc: "d"}]; }`)
	language.Parse(t, message("google.protobuf.Timestamp at = 1; confluent.type.Decimal total = 2;"))
	language.Parse(t, proto2("optional bytes b = 1 [default = abc];"))
	language.Parse(t, file(`import "dep.proto"; message N { M m = 1; }`), formattest.Reference("dep.proto", message(javaMap("LabelsEntry"))))
}

func TestWhatARegistryMayHold(t *testing.T) {
	for text, words := range map[string]string{
		message("int32 a = 1 [(validate.rules).int32.gt = 0];"):                                         "unknown extension",
		message("int32 a = 1 [(behavior) = [A, B]]; option (x) = [{y: [1]}];"):                          "syntax error",
		message(`int32 a = 1 [nullable = true, deprecated = "yes", packed = true];`):                    "nullable",
		file(`import "gone.proto"; message M { int32 a = 1; gone.T t = 2; }`):                           "not among",
		message("int32 a = 1; string b = 2; double c = 2;"):                                             "same tag",
		message("int32 a = 1; enum E { X = 1; } enum F { X = 0; } enum G {}"):                           "enum",
		message("int32 a = 1; int32 b_c = 2; int32 bC = 3; reserved 2;"):                                "reserved",
		message("int32 a = 1; string a = 2; int32 my-field = 3;"):                                       "syntax error",
		`syntax = "proto3"; package shop-db.1st; message M { int32 a = 1; }`:                            "syntax error",
		message("int32 a = 1;") + "extend Gone { int32 x = 9; } service S { rpc R(Gone) returns (M); }": "Gone",
	} {
		old := language.Tolerates(t, text, words)
		formattest.Decodes(t, old, "\x00\x08\x07", `{"a":7}`)
		formattest.Text(t, old, format.Serialized)
		formattest.Text(t, old, format.Normalized)
		canonical := formattest.Text(t, old, format.Canonical)
		if again := formattest.Text(t, language.Tolerates(t, canonical, ""), format.Canonical); again != canonical {
			t.Errorf("got\n%s\nfrom\n%s", again, canonical)
		}
		for typ, compatible := range map[string]bool{"int64": true, "double": false} {
			later := language.Tolerates(t, strings.Replace(text, "int32 a", typ+" a", 1), words)
			if err := later.Reads(old); (err == nil) != compatible {
				t.Errorf("%s, with %s: got %v", text, typ, err)
			}
		}
		language.Parse(t, `syntax = "proto3"; import "dep.proto";`, formattest.Reference("dep.proto", text))
	}
}

func TestAStoredSchemaMayUseAReferenceWithoutImportingIt(t *testing.T) {
	s := language.Tolerates(t, file("message N { M m = 1; }"), "unknown type", formattest.Reference("dep.proto", message("int32 a = 1;")))
	formattest.Decodes(t, s, "\x00\x0a\x02\x08\x07", `{"m":{"a":7}}`)
}

func TestWhatNoRegistryHolds(t *testing.T) {
	for _, text := range []string{message("int32 a;"), message("int32 a = 1"), "Cg=="} {
		if _, err := protobuf.Parse(&format.Source{Text: text}, format.Lenient); err == nil {
			t.Errorf("%s is taken", text)
		}
	}
}

func TestOddNamesAndOptionsAreKept(t *testing.T) {
	const text = "syntax = \"proto3\";\npackage a-b.1;\n\nmessage M {\n  int32 my-field = 1 [(x) = [-1e-3]];\n}\n"
	s := language.Tolerates(t, text, "syntax error")
	if got := formattest.Text(t, s, format.Canonical); got != text {
		t.Errorf("got\n%s", got)
	}
	formattest.Decodes(t, s, "\x00\x08\x07", `{"my-field":7}`)
}

func TestTwoReferencesReachVersionsOfAThird(t *testing.T) {
	user := func(name, path, common string) format.Reference {
		text := file(`import "` + path + `"; message ` + name + ` { M m = 1; }`)
		return formattest.Reference(name+".proto", text, formattest.Reference(path, message(common)))
	}
	top := file(`import "A.proto"; import "B.proto"; message Top { A a = 1; B b = 2; }`)
	const payload = "\x00\x12\x04\x0a\x02\x08\x07"
	a := user("A", "common.proto", "int32 first = 1;")
	formattest.Decodes(t, language.Parse(t, top, a, user("B", "common.proto", "int32 second = 1;")), payload, `{"b":{"m":{"first":7}}}`)
	formattest.Decodes(t, language.Parse(t, top, a, user("B", "v2/common.proto", "int32 second = 1;")), payload, `{"b":{"m":{"second":7}}}`)

	// The second version of A imports B, which imports the first.
	b := formattest.Reference("B.proto", file(`import "A.proto"; message B {}`), formattest.Reference("A.proto", file("message A {}")))
	language.Parse(t, top, formattest.Reference("A.proto", file(`import "B.proto"; message A {}`), b))
}

func TestManyDiamondsAreLinkedOnce(t *testing.T) {
	var below []format.Reference
	for level := range 200 {
		imports := ""
		for _, ref := range below {
			imports += `import public "` + ref.Name + `";`
		}
		side := func(name string) format.Reference {
			return formattest.Reference(name+".proto", file(imports+"message "+name+" {}"), below...)
		}
		below = []format.Reference{side(fmt.Sprint("A", level)), side(fmt.Sprint("B", level))}
	}
	language.Parse(t, file(`import "A199.proto"; message M { B0 b = 1; }`), below...)
}

func TestACanonicalTextCountsMapEntriesLast(t *testing.T) {
	text := message("message A { int32 a = 1; } message B { int32 b = 1; } map<string, A> m = 1;")
	canonical := formattest.Text(t, language.Parse(t, text), format.Canonical)
	serialized := formattest.Text(t, language.Parse(t, canonical), format.Serialized)
	for _, text := range []string{text, canonical, serialized} {
		formattest.Decodes(t, language.Parse(t, text), "\x04\x00\x02\x08\x07", `{"b":7}`)
	}
}

func TestHasField(t *testing.T) {
	s := language.Parse(t, file("message A {} message B { int32 top = 1; message C { int32 nested = 1; } }"))
	if !s.HasField("top") || s.HasField("nested") {
		t.Error("only the fields of outer messages count")
	}
}
