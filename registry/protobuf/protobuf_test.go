package protobuf_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/internal/formattest"
	"github.com/sluice/sluice/registry/protobuf"
)

var language = formattest.Language(protobuf.Parse)

func file(body string) string    { return `syntax = "proto3"; package p; ` + body }
func message(body string) string { return file("message M { " + body + " }") }
func proto2(body string) string  { return `syntax = "proto2"; message M { ` + body + " }" }

func javaMap(entry string) string {
	return "repeated .p.M." + entry + " labels = 1; message " + entry + " { option map_entry = true; string key = 1; int32 value = 2; }"
}

func TestCompatibility(t *testing.T) {
	language.Compare(t, []formattest.Change{
		{"fields come, go and are renamed", message("int32 a = 1; string b = 2;"), message("int32 c = 1; bool d = 3;"), ""},
		{"kindred types", message("int32 a = 1; string b = 2; fixed32 c = 3;"), message("uint64 a = 1; bytes b = 2; sfixed32 c = 3;"), ""},
		{"zigzag", message("int32 a = 1;"), message("sint32 a = 1;"), "p.M.a (field 1): written as int32, read as sint32"},
		{"an enum for a number", message("int32 a = 1;"), message("enum E { Z = 0; } E a = 1;"), ""},
		{"a repeated string", message("string a = 1;"), message("repeated string a = 1;"), ""},
		{"a number becomes repeated", message("int32 a = 1;"), message("repeated int32 a = 1;"), ""},
		{"a number changes its label", proto2("required int32 a = 1;"), proto2("optional int32 a = 1;"), "required for the writer"},
		{"a string changes its label", proto2("required string a = 1;"), proto2("optional string a = 1;"), ""},
		{"a dropped group", proto2("optional group G = 1 {}"), proto2(""), ""},
		{"a map as Java prints it", message("map<string, int32> labels = 1;"), message(javaMap("LabelsEntry")), ""},
		{"a map whose entry has another name", message(javaMap("labelsEntry")), message("map<string, int64> labels = 1;"), ""},
		{"a dropped map as Java prints it", message(javaMap("LabelsEntry")), message(""), ""},
		{"a field beside its oneof", message("oneof o { int32 a = 1; int32 b = 2; }"), message("oneof o { int32 a = 1; } int32 b = 2;"), "p.M.b"},
		{"a repeated number", message("repeated int32 a = 1;"), message("int32 a = 1;"), "repeated for the writer"},
		{"explicit presence", message("int32 a = 1; int32 b = 2;"), message("optional int32 a = 1; optional int32 b = 2;"), ""},
		{"a renamed map", message("map<string, int32> a = 1;"), message("map<string, int64> b = 1;"), ""},
		{"a map's values", message("map<string, int32> a = 1;"), message("map<string, string> a = 1;"), "AEntry.value"},
		{"another message", file("message A {} message B {} message M { A x = 1; }"), file("message A {} message B {} message M { B x = 1; }"), "written as p.A, read as p.B"},
		{"moved messages", file("message A {} message M { M m = 1; }"), file("message M { M m = 1; } message B {} message A {}"), ""},
		{"a dropped message", message("message In {}"), message(""), "p.M.In: the reader has no such message"},
		{"another package", message(""), `syntax = "proto3"; message M {}`, "package"},
		{"a new required field", proto2(""), proto2("required int32 a = 1;"), "M.a: the reader requires"},
		{"a dropped required field", proto2("required int32 a = 1;"), proto2(""), "M.a: the writer requires"},
		{"one field into a new oneof", message("int32 a = 1;"), message("oneof o { int32 a = 1; int32 b = 2; }"), ""},
		{"two fields into a oneof", message("int32 a = 1; int32 b = 2;"), message("oneof o { int32 a = 1; int32 b = 2; }"), "keeps only one"},
		{"a field out of a oneof", message("oneof o { int32 a = 1; int32 b = 2; }"), message("oneof o { int32 a = 1; }"), "p.M.b"},
	})
}

func TestAChangeInAnImportCounts(t *testing.T) {
	using := func(field string) format.Schema {
		return language.Parse(t, file(`import "dep.proto"; message M { Dep d = 1; }`),
			format.Reference{Name: "dep.proto", Source: &format.Source{Text: file("message Dep { " + field + " }")}})
	}
	if err := using("string x = 1;").Reads(using("double x = 1;")); err == nil || !strings.Contains(err.Error(), "p.Dep.x") {
		t.Fatalf("got %v", err)
	}
}

func TestAnImportedTypeMayMoveToAnotherPackage(t *testing.T) {
	using := func(pkg string) format.Schema {
		return language.Parse(t, file(`import "dep.proto"; message M { `+pkg+`.Dep d = 1; }`),
			formattest.Reference("dep.proto", `syntax = "proto3"; package `+pkg+`; message Dep {}`))
	}
	if err := using("v2").Reads(using("v1")); err != nil {
		t.Error(err)
	}
}

func serialize(t *testing.T, file *descriptorpb.FileDescriptorProto) string {
	data, err := proto.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(data)
}

func TestInvalidSchemas(t *testing.T) {
	var many strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&many, "int32 f%d = %d;", i, i+1)
	}
	twice := &descriptorpb.FileDescriptorProto{MessageType: []*descriptorpb.DescriptorProto{{Name: new("M"), Field: []*descriptorpb.FieldDescriptorProto{
		{Name: new("a"), Number: new(int32(1)), Type: descriptorpb.FieldDescriptorProto_TYPE_BOOL.Enum()},
		{Name: new("b"), Number: new(int32(1)), Type: descriptorpb.FieldDescriptorProto_TYPE_BOOL.Enum()},
	}}}}
	language.Refuses(t, map[string]string{
		"syntax = \"proto3\";\nmessage M { Missing a = 1; }":                                              "line 2:13: field M.a: unknown type Missing",
		message("int32 a = 1; int32 b = 1;"):                                                              "same tag",
		"syntax = \"proto3\";\nmessage {":                                                                 "line 2:9: syntax error",
		file(strings.Repeat(`import "a";`, 2001)):                                                         "more than 2000 imports",
		serialize(t, &descriptorpb.FileDescriptorProto{MessageType: []*descriptorpb.DescriptorProto{{}}}): "no name",
		"nonsense!":         "neither",
		serialize(t, twice): "conflicting",
		// The file exists, relative to the test.
		file(`import "builtin/confluent/meta.proto";`):                                                  "not among the schema's references",
		file("option (x) = " + strings.Repeat("{a:", 500) + "1" + strings.Repeat("}", 500) + ";"):       "nested more than",
		file(strings.Repeat("message "+strings.Repeat("N", 1000)+"{", 9) + many.String() + "}}}}}}}}}"): "full names",
	})
}

var rich = []string{`syntax = "proto3"; package shop;
import "confluent/meta.proto"; import "confluent/type/decimal.proto";
import "google/protobuf/timestamp.proto"; import "google/type/date.proto";
option java_package = "com.example";
enum Color { RED = 0; BLUE = 1; }
message Order {
  message Line { string sku = 1; }
  string order_id = 1 [(confluent.field_meta) = { doc: "key", tags: ["a"] }, deprecated = true];
  map<string, Line> lines = 2;
  oneof paid { google.protobuf.Timestamp at = 3; google.type.Date on = 4; }
  message Note { optional string text = 1 [json_name = "t"]; }
  map<int32, Color> colors = 5;
  confluent.type.Decimal total = 6;
  reserved 10 to 12; reserved "old";
}
service Shop { rpc Buy(Order) returns (Order) {} }`,
	`syntax = "proto2"; message M { message A {} optional group G = 1 { required int32 n = 2 [default = 7]; } message B {} extensions 5 to 9; }
extend M { optional string more = 5; }`,
	`edition = "2023"; message M { int32 n = 1 [features.field_presence = IMPLICIT]; M m = 2 [features.message_encoding = DELIMITED]; }`,
}

func TestBothFormsAreOneSchemaWhenNormalized(t *testing.T) {
	for _, text := range rich {
		want := formattest.Text(t, language.Parse(t, text), format.Normalized)
		for _, form := range []format.Form{format.Serialized, format.Canonical, format.Serialized} {
			text = formattest.Text(t, language.Parse(t, text), form)
			if got := formattest.Text(t, language.Parse(t, text), format.Normalized); got != want {
				t.Fatalf("got\n%s\nwant\n%s", got, want)
			}
		}
	}
}

func TestADescriptorFromGeneratedCode(t *testing.T) {
	generated := &descriptorpb.FileDescriptorProto{Name: new("m.proto"), Package: new("p"), Syntax: new("proto3"), MessageType: []*descriptorpb.DescriptorProto{{Name: new("M")}}}
	for i, name := range []string{"first_name", "last_name"} {
		generated.MessageType[0].Field = append(generated.MessageType[0].Field, &descriptorpb.FieldDescriptorProto{
			Name: &name, Number: new(int32(i + 1)), Type: descriptorpb.FieldDescriptorProto_TYPE_STRING.Enum(), Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
		})
	}
	if language.LegacyIdentity(t, serialize(t, generated)) != language.LegacyIdentity(t, message("string first_name = 1; /* why */ string last_name = 2;")) {
		t.Error("it is not the schema that it was generated from")
	}
}

func TestDecode(t *testing.T) {
	s := language.Parse(t, rich[0])
	formattest.Decodes(t, s, "\x00\x0a\x02o1\x1a\x02\x08\x3c", `{"order_id":"o1","at":"1970-01-01T00:01:00Z"}`)
	formattest.Decodes(t, s, "\x04\x00\x04\x0a\x02hi", `{"text":"hi"}`)
	formattest.CannotDecode(t, s, "\x02\x02", "name no message")
	formattest.CannotDecode(t, s, "", "no message indexes")
	formattest.CannotDecode(t, s, "\x00\x0a\x05o", "unexpected EOF")

	s = language.Parse(t, file(`import "google/protobuf/any.proto"; message M { repeated M m = 1; google.protobuf.Any any = 2; }`))
	formattest.Decodes(t, s, "\x00\x12\x0b\x0a\x05x/p.M\x12\x02\x0a\x00", `{"any":{"@type":"x/p.M","m":[{}]}}`)
	formattest.CannotDecode(t, s, "\x00\x12\x07\x0a\x05x/p.N", "does not import")
	formattest.CannotDecode(t, s, "\x00"+strings.Repeat("\x0a\x00", 2*format.MaxValues), "more than")
}
