package protobuf_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/internal/formattest"
)

func TestEncode(t *testing.T) {
	money := formattest.Reference("money.proto", `syntax = "proto3"; package m; message Money { int64 cents = 1; }`)
	written := language.Parse(t, file(`import "money.proto"; import "google/protobuf/timestamp.proto";
		message Order { string order_id = 1; m.Money total = 2; google.protobuf.Timestamp at = 3; }
		message Refund { map<string, int32> counts = 1; message Line { int32 n = 1; } }
		message Return { message Line { int32 n = 1; } }`), money)
	s := language.Parse(t, formattest.Text(t, written, format.Canonical), money)

	formattest.Encodes(t, s, "", `{"at":"1970-01-01T00:00:07Z","orderId":"a","total":{"cents":5}}`, "\x00\x0a\x01a\x12\x02\x08\x05\x1a\x02\x08\x07")
	formattest.Encodes(t, s, "Order", `{}`, "\x00")
	formattest.Encodes(t, s, "p.Refund", `{"counts":{"b":2,"a":1}}`, "\x02\x02\x0a\x05\x0a\x01a\x10\x01\x0a\x05\x0a\x01b\x10\x02")
	formattest.Encodes(t, s, "Refund.Line", `{"n":1}`, "\x04\x02\x00\x08\x01")

	formattest.CannotEncode(t, s, "", map[string]string{
		`{"id":1}`: `message p.Order (the first of several, since none was named): unknown field "id"`, `{"total":{"cents":"x"}}`: "cents", `{"at":"noon"}`: "Timestamp", `{`: "not JSON",
	})
	formattest.CannotEncode(t, s, "Line", map[string]string{`{}`: "any of p.Refund.Line, p.Return.Line"})
	formattest.CannotEncode(t, s, "Nothing", map[string]string{`{}`: "it has p.Order, p.Refund"})
}

func TestNestingIsEncodedAsDeepAsItIsDecoded(t *testing.T) {
	s := language.Parse(t, file(`message Node { Node n = 1; }`))
	nested := func(depth int) string { return strings.Repeat(`{"n":`, depth) + "{}" + strings.Repeat("}", depth) }
	payload, err := formattest.Encode(s, "", nested(format.MaxDepth))
	if err == nil {
		_, err = s.Decode(payload)
	}
	if err != nil {
		t.Error(err)
	}
	formattest.CannotEncode(t, s, "", map[string]string{nested(format.MaxDepth + 1): "depth"})
}
