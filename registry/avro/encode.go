package avro

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/sluice/sluice/registry/format"
)

// A step is one value held against one type, or bytesPerStep of output. Unions and
// defaults can make a short text take any number of them.
const (
	baseSteps    = 1 << 20
	stepsPerByte = 4
	bytesPerStep = 16
)

var errTooMuchWork = errors.New("encoding it takes more work than is allowed for a record of this size")

// encoder turns JSON into Avro's binary encoding.
type encoder struct {
	out []byte
	// steps is how many are left.
	steps int
	// inDefault is set within a field's default, which Avro spells in a way of its own:
	// a union is bare, and a logical type is the type that it annotates.
	inDefault bool
}

// Encoder returns one that takes what Decode gives, the unions of Avro's JSON encoding,
// and dates and times as ISO 8601 writes them. A field with a default may be left out.
func (s *schema) Encoder(message string) (format.Encoder, error) {
	if message != "" {
		return nil, format.ErrNoMessages
	}
	return func(text []byte) ([]byte, error) {
		value, err := format.ReadRecord(text)
		if err != nil {
			return nil, err
		}
		e := encoder{steps: baseSteps + stepsPerByte*len(text)}
		err = e.encode(s.root, value, 0)
		if e.steps < 0 {
			return nil, errTooMuchWork
		}
		return e.out, err
	}, nil
}

// mismatch says that a value is not of a type. It is put into words only if it is shown,
// since most are those of branches that were tried in vain.
type mismatch struct {
	typ   *node
	value any
}

func (m mismatch) Error() string {
	if text, ok := m.value.(verbatim); ok {
		m.value = string(text)
	}
	return fmt.Sprintf("%.100s is not a value of %s", spell(m.value), m.typ.describe())
}

func (e *encoder) encode(n *node, value any, depth int) error {
	e.steps--
	switch {
	case e.steps < 0:
		return errTooMuchWork
	case depth > maxValueDepth:
		return errTooDeep
	case n.kind == "union":
		return e.union(n, value, depth)
	}
	value, err := e.plain(n, value)
	if err != nil {
		return err
	}
	switch value := value.(type) {
	case nil:
		if n.kind == "null" {
			return nil
		}
	case bool:
		if n.kind == "boolean" {
			e.out, err = binary.Append(e.out, binary.LittleEndian, value)
			return err
		}
	case json.Number:
		return e.number(n, value)
	case string:
		return e.text(n, value)
	case []byte:
		return e.bytes(n, value)
	case []any:
		if n.kind == "array" {
			return e.array(n, value, depth)
		}
	case *format.Object:
		if n.kind == "record" {
			return e.record(n, value, depth)
		}
		if n.kind == "map" {
			return e.entries(n, value, depth)
		}
	}
	return mismatch{n, value}
}

func (e *encoder) long(number int64) { e.out = binary.AppendVarint(e.out, number) }

func (e *encoder) number(n *node, number json.Number) error {
	e.steps -= len(number) / bytesPerStep
	bits := 64
	if n.kind == "int" || n.kind == "float" {
		bits = 32
	}
	switch n.kind {
	case "int", "long":
		if whole, err := strconv.ParseInt(string(number), 10, bits); err == nil {
			e.long(whole)
			return nil
		}
	case "float", "double":
		if f, err := strconv.ParseFloat(string(number), bits); err == nil {
			e.float(n, f)
			return nil
		}
	}
	return mismatch{n, number}
}

func (e *encoder) float(n *node, f float64) {
	if n.kind == "float" {
		e.out = binary.LittleEndian.AppendUint32(e.out, math.Float32bits(float32(f)))
	} else {
		e.out = binary.LittleEndian.AppendUint64(e.out, math.Float64bits(f))
	}
}

// notNumbers are the floats that JSON lacks. The NaN has the bits that Java and Python write.
var notNumbers = map[string]float64{"NaN": math.Float64frombits(0x7ff8 << 48), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

func (e *encoder) text(n *node, text string) error {
	switch n.kind {
	case "string":
		return e.bytes(n, []byte(text))
	case "enum":
		e.steps -= len(n.symbols) / bytesPerStep
		if i := slices.Index(n.symbols, text); i >= 0 {
			e.long(int64(i))
			return nil
		}
	case "float", "double":
		if f, ok := notNumbers[text]; ok {
			e.float(n, f)
			return nil
		}
	case "bytes", "fixed":
		var data []byte
		for _, r := range text {
			if r > math.MaxUint8 {
				return fmt.Errorf(`%v takes one character from \u0000 to \u00ff for each byte, and %q is none`, n, r)
			}
			data = append(data, byte(r))
		}
		return e.bytes(n, data)
	}
	return mismatch{n, text}
}

func (e *encoder) bytes(n *node, data []byte) error {
	e.steps -= len(data) / bytesPerStep
	if n.kind != "fixed" {
		e.long(int64(len(data)))
	} else if len(data) != n.size {
		return fmt.Errorf("%v has %d bytes, not %d", n, n.size, len(data))
	}
	e.out = append(e.out, data...)
	return nil
}

func (e *encoder) array(n *node, items []any, depth int) error {
	if len(items) > 0 {
		e.long(int64(len(items)))
	}
	for i, item := range items {
		if err := e.encode(n.element, item, depth+1); err != nil {
			return format.Under(fmt.Sprintf("[%d]", i), err)
		}
	}
	e.long(0)
	return nil
}

func (e *encoder) entries(n *node, object *format.Object, depth int) error {
	if len(object.Keys) > 0 {
		e.long(int64(len(object.Keys)))
	}
	for _, key := range object.Keys {
		_ = e.bytes(n, []byte(key)) // Only a fixed can fail.
		if err := e.encode(n.element, object.Values[key], depth+1); err != nil {
			return format.Under(fmt.Sprintf("[%.100q]", key), err)
		}
	}
	e.long(0)
	return nil
}

func (e *encoder) record(n *node, object *format.Object, depth int) error {
	for _, key := range object.Keys {
		e.steps--
		if n.byName[key] == nil && !e.inDefault {
			return format.Under(fmt.Sprintf(".%.100s", key), fmt.Errorf("%v has no such field", n))
		}
	}
	for _, f := range n.fields {
		if err := e.field(f, object, depth+1); err != nil {
			return format.Under("."+f.name, err)
		}
	}
	return nil
}

func (e *encoder) field(f *field, object *format.Object, depth int) error {
	if value, given := object.Values[f.name]; given {
		return e.encode(f.typ, value, depth)
	}
	if !f.hasDefault {
		return errors.New("the field is missing, and has no default")
	}
	defer func(before bool) { e.inDefault = before }(e.inDefault)
	e.inDefault = true
	if err := e.encode(f.typ, f.defaultValue, depth); err != nil {
		return errors.New("the field is missing, and its default is not a value of its type")
	}
	return nil
}
