package avro

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// maxValueDepth bounds the nesting of a value. A linked list nests once for each item.
const maxValueDepth = 1000

// decoder turns Avro's binary encoding into JSON as it reads. Nulls and empty
// records take no bytes, so a record's size bounds nothing, and each value is
// charged to a budget instead.
type decoder struct {
	printer
	rest   []byte
	budget format.Budget
	// trial finds out which branch of a union a bare value would be given to.
	trial encoder
}

// Decode gives Avro's JSON encoding, with three exceptions. A decimal is a number, a
// UUID is spelled out, and a union is its bare value wherever that tells its branch.
func (s *schema) Decode(payload []byte) ([]byte, error) {
	d := decoder{rest: payload, trial: encoder{steps: baseSteps}}
	if err := d.decode(s.root, 0); err != nil {
		return nil, err
	}
	if len(d.rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow the value", len(d.rest))
	}
	return d.text, nil
}

func (d *decoder) decode(n *node, depth int) error {
	if depth > maxValueDepth {
		return errTooDeep
	}
	if n.kind == "union" {
		return d.union(n, depth)
	}
	if err := d.budget.Spend(0); err != nil {
		return err
	}
	switch n.kind {
	case "record":
		return d.record(n, depth)
	case "array", "map":
		return d.collection(n, depth)
	case "enum":
		i, err := d.index(n, len(n.symbols))
		if err != nil {
			return err
		}
		return d.name(n.symbols[i])
	}
	value, err := d.scalar(n)
	if err != nil {
		return fmt.Errorf("%v: %w", n, err)
	}
	d.value(value)
	if number, ok := value.(verbatim); ok && n.notation() == "decimal" { // Its scale can make a thousand digits of no bytes.
		return d.budget.SpendText(len(number))
	}
	return nil
}

func (d *decoder) union(n *node, depth int) error {
	i, err := d.index(n, len(n.branches))
	if err != nil {
		return err
	}
	branch := n.branches[i]
	if d.standsBare(n, i) {
		return d.decode(branch, depth)
	}
	d.raw("{")
	if err := d.name(branch.branchName()); err != nil {
		return err
	}
	d.raw(":")
	err = d.decode(branch, depth)
	d.raw("}")
	return err
}

// name writes text that comes from the schema.
func (d *decoder) name(text string) error {
	d.value(text)
	return d.budget.SpendText(len(text))
}

func (d *decoder) record(n *node, depth int) error {
	d.raw("{")
	for i, f := range n.fields {
		if i > 0 {
			d.raw(",")
		}
		if err := d.name(f.name); err != nil {
			return err
		}
		d.raw(":")
		if err := d.decode(f.typ, depth+1); err != nil {
			return format.Under("."+f.name, err)
		}
	}
	d.raw("}")
	return nil
}

func (d *decoder) collection(n *node, depth int) error {
	opening, closing := "[", "]"
	if n.kind == "map" {
		opening, closing = "{", "}"
	}
	d.raw(opening)
	separator := ""
	for {
		count, err := d.blockCount()
		if err != nil {
			return fmt.Errorf("%v: %w", n, err)
		}
		if count == 0 {
			d.raw(closing)
			return nil
		}
		for range count {
			d.raw(separator)
			separator = ","
			if err := d.item(n, depth); err != nil {
				return err
			}
		}
	}
}

// blockCount reads how many items follow. After a negative count comes their size.
func (d *decoder) blockCount() (uint64, error) {
	count, err := d.long()
	if count < 0 {
		_, err = d.long()
		count = -count
	}
	return uint64(count), err
}

func (d *decoder) item(n *node, depth int) error {
	if n.kind == "map" {
		key, err := d.scalar(&node{kind: "string"})
		if err != nil {
			return fmt.Errorf("a map's key: %w", err)
		}
		d.value(key)
		d.raw(":")
	}
	return d.decode(n.element, depth+1)
}

func (d *decoder) index(n *node, count int) (int, error) {
	i, err := d.long()
	if err != nil {
		return 0, fmt.Errorf("%v: %w", n, err)
	}
	if i < 0 || i >= int64(count) {
		return 0, fmt.Errorf("%v: the index %d is not among its %d", n, i, count)
	}
	return int(i), nil
}

var errOutOfRange = errors.New("the value is out of range")

func (d *decoder) scalar(n *node) (any, error) {
	switch n.kind {
	case "null":
		return nil, nil
	case "int", "long":
		number, err := d.long()
		if n.kind == "int" && number != int64(int32(number)) {
			return nil, errOutOfRange
		}
		return json.Number(strconv.FormatInt(number, 10)), err
	}
	data, err := d.bytesOf(n)
	if err != nil {
		return nil, err
	}
	switch n.kind {
	case "boolean":
		return data[0] != 0, nil
	case "float":
		return floatValue(math.Float32frombits(binary.LittleEndian.Uint32(data))), nil
	case "double":
		return floatValue(math.Float64frombits(binary.LittleEndian.Uint64(data))), nil
	case "string":
		return strings.ToValidUTF8(string(data), "\uFFFD"), nil
	}
	switch n.notation() {
	case "decimal":
		return decimalValue(data, n.count("scale"))
	case "uuid":
		return fmt.Sprintf("%x-%x-%x-%x-%x", data[:4], data[4:6], data[6:8], data[8:10], data[10:]), nil
	}
	characters := make([]rune, len(data))
	for i, b := range data {
		characters[i] = rune(b)
	}
	return string(characters), nil
}

func floatValue[F float32 | float64](f F) any {
	text, err := json.Marshal(f)
	if err != nil { // JSON has no NaN or infinity.
		return format.JavaFloat(float64(f), 64)
	}
	return verbatim(text)
}

var scalarBytes = map[string]int64{"boolean": 1, "float": 4, "double": 8}

func (d *decoder) bytesOf(n *node) (data []byte, err error) {
	length := max(scalarBytes[n.kind], int64(n.size))
	if n.kind == "string" || n.kind == "bytes" {
		length, err = d.long()
	}
	switch {
	case err != nil:
		return nil, err
	case length < 0:
		return nil, errors.New("its length is negative")
	case length > int64(len(d.rest)):
		return nil, io.ErrUnexpectedEOF
	}
	data, d.rest = d.rest[:length], d.rest[length:]
	return data, nil
}

func (d *decoder) long() (int64, error) {
	number, length := binary.Varint(d.rest)
	switch {
	case length == 0:
		return 0, io.ErrUnexpectedEOF
	case length < 0:
		return 0, errOutOfRange
	}
	d.rest = d.rest[length:]
	return number, nil
}
