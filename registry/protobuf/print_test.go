package protobuf_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/internal/formattest"
)

const untidy = `// A comment.
syntax = 'proto2';
import public "google/type/date.proto"; import "google/protobuf/descriptor.proto"; package shop;
option java_package = "it's" " here"; option go_package = "x";
service Shop { rpc Buy(stream Order) returns (Order) { option deprecated = true; } }
enum Color { BLUE = 0x1; RED = 0 [deprecated = true]; reserved 5 to max; }
extend google.protobuf.FieldOptions { optional Rule rule = 5000; }
message Order {
  oneof paid { string iban = 5; string card = 4; }
  message Empty {}
  map<string, Color> colors = 3;
  optional double rate = 1 [json_name = "r", default = - 1.50, (rule).tags = "a", (rule).low = 0x10];
  reserved 20, 10 to 12;
  extensions 100 to max;
}
message Rule { optional int32 low = 1; repeated string tags = 2; }`

func TestCanonicalText(t *testing.T) {
	const want = `syntax = "proto2";
package shop;

import "google/protobuf/descriptor.proto";
import public "google/type/date.proto";

option java_package = "it\'s here";
option go_package = "x";

message Order {
  reserved 20, 10 to 12;

  map<string, Color> colors = 3;
  optional double rate = 1 [
    (rule).tags = "a",
    (rule).low = 0x10,
    default = -1.50,
    json_name = "r"
  ];

  oneof paid {
    string iban = 5;
    string card = 4;
  }

  extensions 100 to max;

  message Empty {}
}
message Rule {
  optional int32 low = 1;
  repeated string tags = 2;
}
enum Color {
  reserved 5 to max;
  BLUE = 1;
  RED = 0 [deprecated = true];
}

extend google.protobuf.FieldOptions {
  optional Rule rule = 5000;
}

service Shop {
  rpc Buy (stream Order) returns (Order) {
    option deprecated = true;
  };
}
`
	language.Prints(t, format.Canonical, untidy, want)
	language.Prints(t, format.Canonical, "\ufeff"+strings.ReplaceAll(untidy, "\n", "\r\n"), want)

	plain := formattest.Text(t, language.Parse(t, untidy), format.WithoutExtensions)
	if strings.Contains(plain, "exten") || strings.Contains(plain, "(rule)") || !strings.Contains(plain, "default = -1.50") {
		t.Errorf("without extensions, it is\n%s", plain)
	}
}

func TestNormalizedText(t *testing.T) {
	language.Prints(t, format.Normalized, untidy, `package shop;

import "google/protobuf/descriptor.proto";
import public "google/type/date.proto";

option go_package = "x";
option java_package = "it\'s here";

message Order {
  reserved 10 to 12;
  reserved 20;

  optional double rate = 1 [
    default = -1.5,
    json_name = "r",
    (shop.rule) = {
      low: 16,
      tags: "a"
    }
  ];
  map<string, .shop.Color> colors = 3;

  oneof paid {
    string card = 4;
    string iban = 5;
  }

  extensions 100 to max;

  message Empty {}
}
message Rule {
  optional int32 low = 1;
  repeated string tags = 2;
}
enum Color {
  reserved 5 to max;
  RED = 0 [deprecated = true];
  BLUE = 1;
}

extend .google.protobuf.FieldOptions {
  optional .shop.Rule rule = 5000;
}

service Shop {
  rpc Buy (stream .shop.Order) returns (.shop.Order) {
    option deprecated = true;
  };
}
`)
}

func TestAnEntryWithANamedKeyIsNoMap(t *testing.T) {
	s := language.Parse(t, message(strings.Replace(javaMap("LabelsEntry"), "string key", "M key", 1)))
	language.Parse(t, formattest.Text(t, s, format.Normalized))
}

// What Python sends as a descriptor is the schema that Java sends as this text.
func TestADescriptorIsPrintedAsJavaDoes(t *testing.T) {
	source := message(`map<string, M> by_name = 1;
		bytes n = 2 [(confluent.field_meta) = {tags: "PII", params: {key: "scale", value: "2"}}];`)
	want := `syntax = "proto3";
package p;

message M {
  repeated .p.M.ByNameEntry by_name = 1;
  bytes n = 2 [(confluent.field_meta) = {
    params: [
      {
        value: "2",
        key: "scale"
      }
    ],
    tags: [
      "PII"
    ]
  }];

  message ByNameEntry {
    option map_entry = true;
` + "  " + `
    string key = 1;
    .p.M value = 2;
  }
}
`
	descriptor := formattest.Text(t, language.Parse(t, source), format.Serialized)
	language.Prints(t, format.Canonical, descriptor, want)
	if again := formattest.Text(t, language.Parse(t, want), format.Serialized); again != descriptor {
		t.Errorf("the text has the descriptor %s, and came from %s", again, descriptor)
	}
}

func TestATextThatGrowsTooLargeIsRefused(t *testing.T) {
	name := strings.Repeat("N", 500)
	var text strings.Builder
	text.WriteString(`syntax = "proto3"; package ` + name + `; message M {} service S {`)
	for i := range 10_000 {
		fmt.Fprintf(&text, "rpc R%d(M) returns (M);", i)
	}
	if _, err := language.Parse(t, text.String()+"}").Text(format.Normalized); err == nil || !strings.Contains(err.Error(), "8 MiB") {
		t.Errorf("got %v", err)
	}
}
