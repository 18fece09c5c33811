package avro

import (
	"encoding/json"
	"math"
	"strconv"
)

// logicalKinds gives the type that each logical type annotates, where that is all it asks.
var logicalKinds = map[string]string{
	"big-decimal": "bytes", "uuid": "string", "date": "int", "time-millis": "int", "time-micros": "long",
	"timestamp-millis": "long", "timestamp-micros": "long", "timestamp-nanos": "long",
	"local-timestamp-millis": "long", "local-timestamp-micros": "long", "local-timestamp-nanos": "long",
}

// logicalType returns the name of a node's logical type. One that is unknown or
// invalid counts as none, as the specification says.
func (n *node) logicalType() string {
	logical, _ := n.properties.Values["logicalType"].(string)
	switch {
	case logicalKinds[logical] == n.kind,
		logical == "decimal" && n.isValidDecimal(),
		logical == "uuid" && n.kind == "fixed" && n.size == 16,
		logical == "duration" && n.kind == "fixed" && n.size == 12:
		return logical
	}
	return ""
}

func (n *node) isValidDecimal() bool {
	precision, scale := n.count("precision"), n.count("scale")
	digits := math.Inf(1)
	if n.kind == "fixed" {
		digits = math.Floor(math.Log10(2) * (8*float64(n.size) - 1))
	}
	return (n.kind == "bytes" || n.kind == "fixed") && precision > 0 && float64(precision) <= digits && scale >= 0 && scale <= precision
}

// count returns a property that is 0 if left out, and -1 if it is not a 32-bit integer.
func (n *node) count(key string) int {
	value, given := n.properties.Values[key]
	if !given {
		return 0
	}
	number, _ := value.(json.Number)
	count, err := strconv.ParseInt(string(number), 10, 32)
	if err != nil {
		return -1
	}
	return int(count)
}
