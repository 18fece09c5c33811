package avro_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/internal/formattest"
)

func logical(kind, name, rest string) string {
	return `{"type":"` + kind + `","logicalType":"` + name + `"` + rest + `}`
}

func named(name string, fields ...string) string {
	return strings.Replace(record(fields...), `"R"`, `"`+name+`"`, 1)
}

var (
	money  = logical("bytes", "decimal", `,"precision":6,"scale":2`)
	events = `[` + named("e.Made", field("id", `"int"`)) + `,` + named("e.Gone", field("id", `"int"`)) + `,` +
		named("e.Moved", field("id", `"int"`), field("to", `"string","default":"x"`)) + `]`
)

func TestEncode(t *testing.T) {
	for _, c := range [][3]string{
		{record(field("a", `"long"`), field("b", `"string"`)), `{"b":"foo","a":27}`, "\x36\x06foo"},
		{`{"type":"array","items":"long"}`, `[3,27]`, "\x04\x06\x36\x00"},
		{`{"type":"map","values":"boolean"}`, `{"b":true,"a":false}`, "\x04\x02b\x01\x02a\x00\x00"},
		{`"long"`, `9007199254740993`, zigzag(9007199254740993)},
		{`"double"`, `"NaN"`, "\x00\x00\x00\x00\x00\x00\xf8\x7f"},
		{`"bytes"`, `"\u00ff\u0000"`, "\x04\xff\x00"},

		{`["null","string"]`, `"a"`, "\x02\x02a"},
		{`["null","string"]`, `{"string":"a"}`, "\x02\x02a"},
		{`["int","long"]`, `{"long":1}`, "\x02\x02"},
		{`["double","long"]`, `1`, "\x02\x02"},
		{`["float","double"]`, `0.5`, "\x02\x00\x00\x00\x00\x00\x00\xe0\x3f"},
		{`["bytes","string"]`, `"é"`, "\x02\x04é"},
		{`["string",{"type":"map","values":"string"}]`, `{"map":{"string":"a"}}`, "\x02\x02\x0cstring\x02a\x00"},
		{events, `{"Gone":{"id":1}}`, "\x02\x02"},
		{events, `{"id":1,"to":"y"}`, "\x04\x02\x02y"},

		{record(field("u", `["null","int"],"default":null`), field("d", money+`,"default":"\u00ff"`), field("f", `"float","default":"-Infinity"`)),
			`{}`, "\x00\x02\xff\x00\x00\x80\xff"},

		{money, `12.34`, "\x04\x04\xd2"},
		{money, `"-1.28"`, "\x02\x80"},
		{money, `1.28`, "\x04\x00\x80"},
		{money, `0`, "\x02\x00"},
		{logical("fixed", "decimal", `,"name":"F","size":3,"precision":6`), `-1e2`, "\xff\xff\x9c"},
		{logical("fixed", "uuid", `,"name":"F","size":16`), `"30313233-3435-3637-3839-616263646566"`, "0123456789abcdef"},
		{logical("int", "date", ""), `"1969-12-31"`, zigzag(-1)},
		{logical("int", "time-millis", ""), `"00:01:00.5"`, zigzag(60_500)},
		{logical("long", "timestamp-micros", ""), `"1970-01-01T02:00:01.000002+02:00"`, zigzag(1_000_002)},
		{logical("long", "local-timestamp-millis", ""), `"1969-12-31 23:59:59.999"`, zigzag(-1)},
	} {
		formattest.Encodes(t, language.Parse(t, c[0]), "", c[1], c[2])
	}
}

func TestWhatDoesNotFitIsNamed(t *testing.T) {
	line := named("Line", field("n", `"int"`), field("price", money+`,"default":"\u0000"`))
	order := record(field("lines", `["null",{"type":"array","items":`+line+`}]`), field("at", logical("long", "timestamp-millis", "")+`,"default":0`))
	formattest.CannotEncode(t, language.Parse(t, order), "", map[string]string{
		`{}`:                                        "lines: the field is missing",
		`{"lines":null,"At":1}`:                     "At: record R has no such field",
		`{"lines":7}`:                               "lines: 7 is not a value of the union [null, array]",
		`{"lines":[{"n":1},{"n":"1"}]}`:             `lines[1].n: "1" is not a value of type int`,
		`{"lines":[{"n":2147483648}]}`:              "lines[0].n: 2147483648 is not",
		`{"lines":[{"n":1.5}]}`:                     "lines[0].n: 1.5 is not",
		`{"lines":[{"n":1,"price":1.005}]}`:         "lines[0].price: 1.005 does not fit a decimal",
		`{"lines":[{"n":1,"price":10000}]}`:         "lines[0].price: 10000 does not fit a decimal",
		`{"lines":null,"at":"2026-01-31T12:00:00"}`: `"2026-01-31T12:00:00Z"`,
		`{"lines":null,"lines":null}`:               "twice",
		`{"lines":null},`:                           "not JSON",
		strings.Repeat("[", 100_000):                "not JSON",
	})
	formattest.CannotEncode(t, language.Parse(t, events), "", map[string]string{`{"id":1}`: `name one, as in {"e.Gone": ...}`})
	formattest.CannotEncode(t, language.Parse(t, `"int"`), "M", map[string]string{`1`: "only a Protobuf schema"})
}

func TestEncodingTakesTimeByTheTextsSize(t *testing.T) {
	formattest.CannotEncode(t, language.Parse(t, doubling(`,"default":{}`)), "", map[string]string{`{}`: "more work"})
	twins := named("A", field("n", `["A",`+named("B", field("n", `["A","B"]`))+`]`))
	formattest.CannotEncode(t, language.Parse(t, twins), "", map[string]string{strings.Repeat(`{"n":`, 60) + "1" + strings.Repeat("}", 60): "more work"})
}

func TestTheDigitsOfDecimalsCountTowardsWhatARecordDecodesTo(t *testing.T) {
	s := language.Parse(t, `{"type":"array","items":`+logical("bytes", "decimal", `,"precision":1000,"scale":1000`)+`}`)
	const count = format.MaxTextBytes / 1000
	text, err := s.Decode([]byte(zigzag(count) + strings.Repeat("\x00", count+1)))
	if err == nil || !strings.Contains(err.Error(), "decodes to more than") {
		t.Errorf("%d bytes give %d, and error %v", count, len(text), err)
	}
}

func TestWhatIsDecodedIsEncodedToTheSameBranches(t *testing.T) {
	s := language.Parse(t, `["null","long","int","bytes","string","float",{"type":"enum","name":"E","symbols":["A","B"]},`+
		named("A", field("x", `["null","A"]`))+`,`+named("B", field("x", `["null","int"]`))+`,`+named("C", field("int", `"int"`))+`,`+
		named("D", field("y", `["int",{"type":"map","values":"null"}]`))+`]`)
	random, passed := rand.New(rand.NewPCG(1, 1)), 0
	for range 20_000 {
		payload := []byte{byte(2 * random.IntN(11))}
		for range random.IntN(5) {
			payload = append(payload, byte(2*random.IntN(3)))
		}
		text, err := s.Decode(payload)
		if err != nil || bytes.Count(text, []byte(`"":`)) > 1 {
			continue
		}
		passed++
		if got, err := formattest.Encode(s, "", string(text)); err != nil || !bytes.Equal(got, payload) {
			t.Fatalf("%x is decoded to %s, and that gives %x and error %v", payload, text, got, err)
		}
	}
	if passed < 1000 {
		t.Errorf("only %d payloads were valid", passed)
	}
}
