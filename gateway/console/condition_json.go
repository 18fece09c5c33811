package console

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// maxSearchedJSON bounds the time that one record takes. Longer JSON is searched only as text.
const maxSearchedJSON = format.MaxTextBytes

// inJSON looks at every string, number, boolean and null that is at or below a path. It goes
// token by token, since a tree of small values takes forty times the memory of their text.
func (c *condition) inJSON(f field, path []string) bool {
	if f.Kind != jsonField && f.Kind != decodedField || len(f.Text) > maxSearchedJSON {
		return false
	}
	d := json.NewDecoder(strings.NewReader(f.Text))
	d.UseNumber()
	isMatch, _ := c.inNextValue(d, path) // What is no JSON has no fields.
	return isMatch
}

func (c *condition) inNextValue(d *json.Decoder, path []string) (isMatch bool, err error) {
	token, err := d.Token()
	opening, isNested := token.(json.Delim)
	switch {
	case err != nil:
		return false, err
	case len(path) == 0 && c.text == "":
		return true, nil
	case !isNested:
		return len(path) == 0 && c.inScalar(token), nil
	}
	for i := 0; d.More(); i++ {
		rest, isOnPath := pastIndex(path, i)
		if opening == '{' {
			token, err = d.Token()
			if err != nil {
				return false, err
			}
			name, _ := token.(string)
			rest, isOnPath = pastName(path, name)
		}
		if isOnPath {
			isMatch, err = c.inNextValue(d, rest)
		} else {
			err = d.Decode(new(json.RawMessage))
		}
		if isMatch || err != nil {
			return isMatch, err
		}
	}
	_, err = d.Token()
	return false, err
}

// pastName takes a name in any letter case, and with dots in it.
func pastName(path []string, name string) (rest []string, isOnPath bool) {
	steps := 1 + strings.Count(name, ".")
	if steps > len(path) {
		return nil, len(path) == 0
	}
	return path[steps:], strings.EqualFold(name, strings.Join(path[:steps], "."))
}

// pastIndex goes into every element of a list, unless the path has an index there.
func pastIndex(path []string, i int) (rest []string, isOnPath bool) {
	if len(path) > 0 {
		if index, err := strconv.Atoi(path[0]); err == nil {
			return path[1:], index == i
		}
	}
	return path, true
}

func (c *condition) inScalar(token json.Token) bool {
	switch value := token.(type) {
	case string:
		return c.inText(value)
	case json.Number:
		return c.inText(value.String()) || c.isExact && isSameFraction(value.String(), c.text)
	case bool:
		return c.inText(strconv.FormatBool(value))
	}
	return c.inText("null")
}

// isSameFraction makes 12.5 equal 12.50. Whole numbers are left to their digits, since a float would round long ones.
func isSameFraction(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return errA == nil && errB == nil && x == y && strings.ContainsAny(a+b, ".eE")
}
