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
	language.Parse(t, file(`import "A199.proto"; message M { B0 first = 1; B198 last = 2; }`), below...)
	language.Tolerates(t, file(`import "A199.proto"; message M { Nowhere n = 1; }`), "unknown type", below...)
}

// Allocations stand for the time, which a busy machine would blur.
func TestLinkingGrowsWithTheNumberOfFiles(t *testing.T) {
	for _, keyword := range []string{"import", "import public"} {
		allocations := func(files int) float64 {
			source := &format.Source{Text: file("message M0 {}")}
			for i := range files {
				path := fmt.Sprint(i, ".proto")
				text := file(fmt.Sprintf("%s %q; message M%d { M%d m = 1; }", keyword, path, i+1, i))
				source = &format.Source{Text: text, References: []format.Reference{{Name: path, Source: source}}}
			}
			return testing.AllocsPerRun(1, func() { language.Parse(t, source.Text, source.References...) })
		}
		if few, many := allocations(100), allocations(1000); many > 11*few {
			t.Errorf("%s: 100 files take %.0f allocations, and 1,000 take %.0f", keyword, few, many)
		}
	}
}

func TestOnlyPublicImportsArePassedOn(t *testing.T) {
	base := formattest.Reference("base.proto", `syntax = "proto2"; package shop.v1; import "google/protobuf/descriptor.proto";
		message Base { optional int32 n = 1; extensions 9; } extend Base { optional int32 more = 9; }
		extend google.protobuf.FieldOptions { optional Base note = 5000; }`)
	const text = `syntax = "proto3"; package shop.v2; import "middle.proto"; import "google/protobuf/any.proto";
		message M { v1.Base b = 1 [(v1.note) = {[v1.more]: 1}]; google.protobuf.Any a = 2; }`
	middle := formattest.Reference("middle.proto", file(`import public "base.proto";`), base)
	serialized := formattest.Text(t, language.Parse(t, text, middle), format.Serialized)
	for _, text := range []string{text, serialized} {
		s := language.Parse(t, text, middle)
		formattest.Decodes(t, s, "\x00\x0a\x02\x48\x07", `{"b":{"[shop.v1.more]":7}}`)
		formattest.Decodes(t, s, "\x00\x12\x13\x0a\x0d/shop.v1.Base\x12\x02\x08\x07", `{"a":{"@type":"/shop.v1.Base","n":7}}`)
	}
	language.Tolerates(t, text, "unknown extension", formattest.Reference("middle.proto", file(`import "base.proto";`), base))
	language.Tolerates(t, `syntax = "proto3"; import "base.proto"; message M { shop s = 1; }`, "invalid type: shop", base)
}

func TestACanonicalTextCountsMapEntriesLast(t *testing.T) {
	text := message("message A { int32 a = 1; } message B { int32 b = 1; } map<string, A> m = 1;")
	canonical := formattest.Text(t, language.Parse(t, text), format.Canonical)
	serialized := formattest.Text(t, language.Parse(t, canonical), format.Serialized)
	for _, text := range []string{text, canonical, serialized} {
		formattest.Decodes(t, language.Parse(t, text), "\x04\x00\x02\x08\x07", `{"b":7}`)
	}
}

func TestEachSerializersIndexBesideAMapFindsItsMessage(t *testing.T) {
	const maps = "map<string, int32> m = 1; message A { int32 a = 1; } map<string, int32> n = 2; message B { string b = 1; message C { bool c = 2; } }"
	text := formattest.Text(t, language.Parse(t, message(maps)), format.Canonical)
	const a, b, c = "\x08\x07", "\x0a\x01x", "\x10\x01"
	for payload, want := range map[string]string{
		// Java's serializer skips the entries.
		"\x04\x00\x00" + a:     `{"a":7}`,
		"\x04\x00\x02" + b:     `{"b":"x"}`,
		"\x06\x00\x02\x00" + c: `{"c":true}`,
		// Python's and Go's count them.
		"\x04\x00\x02" + a:     `{"a":7}`,
		"\x04\x00\x06" + b:     `{"b":"x"}`,
		"\x06\x00\x06\x00" + c: `{"c":true}`,
	} {
		formattest.Decodes(t, language.Parse(t, text), payload, want)
	}

	// A text that spells its entries out says where they stand.
	spelled := language.Parse(t, message(javaMap("LabelsEntry")+"message A { int32 a = 1; } message B { int32 b = 1; }"))
	formattest.Decodes(t, spelled, "\x04\x00\x02"+a, `{"a":7}`)
}

func TestACommentDoesNotSwallowAFileWithoutLineFeeds(t *testing.T) {
	language.Tolerates(t, "syntax = \"proto3\";\r// An order.\rmessage M {}\r", "carriage returns")
	language.Parse(t, "syntax = \"proto3\";\r\n// An order.\r\nmessage M {}\r\n")
}

func TestHasField(t *testing.T) {
	s := language.Parse(t, file("message A {} message B { int32 top = 1; message C { int32 nested = 1; } }"))
	if !s.HasField("top") || s.HasField("nested") {
		t.Error("only the fields of outer messages count")
	}
}
