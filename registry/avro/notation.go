package avro

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxDecimalDigits bounds the decimals that are written as numbers, since converting
// them takes more than linear time. Those of a greater precision stay bytes.
const maxDecimalDigits = 1000

// notation returns the logical type of a node whose values have a spelling of their own.
func (n *node) notation() string {
	if len(n.properties.Keys) == 0 {
		return ""
	}
	logical := n.logicalType()
	switch {
	case logical == "duration", logical == "big-decimal", logical == "uuid" && n.kind == "string":
		return ""
	case logical == "decimal" && (n.count("precision") > maxDecimalDigits || n.size > maxDecimalDigits):
		return ""
	}
	return logical
}

// plain turns a logical type's spelling into a value of the type that it annotates.
// Bytes become a []byte.
func (e *encoder) plain(n *node, value any) (any, error) {
	if float, ok := value.(verbatim); ok {
		return strings.Trim(string(float), `"`), nil
	}
	text, isText := value.(string)
	number, isNumber := value.(json.Number)
	switch notation := n.notation(); {
	case notation == "" || e.inDefault:
		return value, nil
	case notation == "decimal" && (isText || isNumber):
		e.steps -= n.count("precision") / bytesPerStep
		return decimalBytes(n, text+string(number))
	case notation == "uuid" && isText:
		data, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		if err != nil || len(data) != n.size {
			return nil, mismatch{n, value}
		}
		return data, nil
	case isText:
		return timeNumber(n, text)
	}
	return value, nil
}

// decimalValue reads a big-endian number in two's complement.
func decimalValue(data []byte, scale int) (any, error) {
	if len(data) > maxDecimalDigits {
		return nil, errOutOfRange
	}
	unscaled := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		unscaled.Sub(unscaled, powerOf(2, 8*len(data)))
	}
	return verbatim(new(big.Rat).SetFrac(unscaled, powerOf(10, scale)).FloatString(scale)), nil
}

func powerOf(base int64, exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(base), big.NewInt(int64(exponent)), nil)
}

var decimalText = regexp.MustCompile(`^[-+]?\d+(\.\d+)?([eE][-+]?\d{1,3})?$`)

// decimalBytes never rounds.
func decimalBytes(n *node, text string) (any, error) {
	if len(text) > 3*maxDecimalDigits || !decimalText.MatchString(text) {
		return nil, mismatch{n, text}
	}
	precision, scale := n.count("precision"), n.count("scale")
	number, _ := new(big.Rat).SetString(text)
	number.Mul(number, new(big.Rat).SetInt(powerOf(10, scale)))
	unscaled := number.Num()
	if !number.IsInt() || unscaled.CmpAbs(powerOf(10, precision)) >= 0 {
		return nil, fmt.Errorf("%.100s does not fit a decimal of %d digits, %d of them after the point", text, precision, scale)
	}
	magnitude := unscaled
	if unscaled.Sign() < 0 {
		magnitude = new(big.Int).Not(unscaled)
	}
	size := max(magnitude.BitLen()/8+1, n.size) // The sign takes a bit.
	return unscaled.Mod(unscaled, powerOf(2, 8*size)).FillBytes(make([]byte, size)), nil
}

var timeUnits = map[string]time.Duration{"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}

// timeLayouts each take a fraction of a second too. A timestamp must have a zone, since
// a guess would give another instant.
var timeLayouts = map[string]string{
	"date": time.DateOnly, "time": time.TimeOnly, "timestamp": time.RFC3339, "local-timestamp": "2006-01-02T15:04:05",
}

// timeNumber counts the days, or the units since midnight or 1970.
func timeNumber(n *node, text string) (any, error) {
	kind, unit := n.notation(), time.Duration(0)
	if dash := strings.LastIndexByte(kind, '-'); dash >= 0 {
		kind, unit = kind[:dash], timeUnits[kind[dash+1:]]
	}
	layout := timeLayouts[kind]
	at, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1))
	if err != nil {
		example := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC).Format(layout)
		return nil, fmt.Errorf("%w; give a number, or a text such as %q", mismatch{n, text}, example)
	}
	seconds := at.Unix()
	switch {
	case kind == "date":
		return json.Number(strconv.FormatInt(seconds/(24*60*60), 10)), nil
	case at.Nanosecond()%int(unit) != 0:
		return nil, fmt.Errorf("%.100q is more exact than a %s", text, n.notation())
	case kind == "time":
		seconds -= time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	}
	// Nanoseconds can pass the range of a long, which the caller then reports.
	count := new(big.Int).Mul(big.NewInt(seconds), big.NewInt(int64(time.Second/unit)))
	return json.Number(count.Add(count, big.NewInt(int64(at.Nanosecond())/int64(unit))).String()), nil
}
