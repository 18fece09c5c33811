package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/registry"
)

// condition is what a search looks for. It is matched against whole fields as they are shown.
type condition struct {
	// place is "anywhere", "key", "value", "header" or "field".
	place string
	// name is a header's, or empty for any. path leads to a field within the value.
	name string
	path []string
	// text is in lower case, unless isExact. If it is empty, a named header or field need only exist.
	text    string
	isExact bool
	// raw is the bytes that text spells in hexadecimal, or nil.
	raw []byte
}

func conditionOf(query url.Values) (*condition, error) {
	c := &condition{
		place: cmp.Or(query.Get("in"), "anywhere"), name: strings.TrimSpace(query.Get("path")),
		text: query.Get("text"), isExact: query.Get("match") == "is",
	}
	c.path = strings.FieldsFunc(strings.TrimPrefix(c.name, "$."), func(r rune) bool { return strings.ContainsRune(".[]*", r) })
	switch {
	case !slices.Contains([]string{"anywhere", "key", "value", "header", "field"}, c.place):
		return nil, fail(http.StatusBadRequest, "A search looks anywhere, or in the key, the value, a header or a field, but not in %.40q.", c.place)
	case c.place == "field" && len(c.path) == 0:
		return nil, fail(http.StatusBadRequest, "Name the field to search, as in customer.city.")
	}
	if !c.isExact {
		c.text = strings.ToLower(c.text)
	}
	if raw, err := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(c.text, "0x"), " ", "")); err == nil && len(raw) > 0 {
		c.raw = raw
	}
	return c, nil
}

// matches also reports whether a field that it looked at should have been decoded, and could not be.
func (c *condition) matches(ctx context.Context, fields *fieldReader, r kafkawire.Record) (isMatch, isUndecoded bool) {
	read := func(part registry.Field) field {
		f := fields.read(ctx, r, part, forSearch)
		isUndecoded = isUndecoded || f.Problem != "" && f.Kind != jsonField
		return f
	}
	has := func(part registry.Field) bool { return c.inField(read(part), bytesOf(r, part)) }
	switch c.place {
	case "key":
		isMatch = has(registry.Key)
	case "value":
		isMatch = has(registry.Value)
	case "header":
		isMatch = slices.ContainsFunc(r.Headers, c.inHeader)
	case "field":
		value := read(registry.Value)
		isMatch = c.inJSON(value, c.path)
		isUndecoded = isUndecoded || value.Kind == jsonField && len(value.Text) > maxSearchedJSON
	default:
		isMatch = c.text == "" || has(registry.Key) || has(registry.Value) || slices.ContainsFunc(r.Headers, c.inHeader)
	}
	return isMatch, isUndecoded
}

func (c *condition) inText(text string) bool {
	if c.isExact && c.text != "" {
		return text == c.text
	}
	return strings.Contains(strings.ToLower(text), c.text)
}

func (c *condition) inBytes(data []byte) bool {
	if c.isExact {
		return c.raw != nil && bytes.Equal(data, c.raw)
	}
	return c.raw != nil && bytes.Contains(data, c.raw)
}

func (c *condition) inField(f field, data []byte) bool {
	switch f.Kind {
	case nullField:
		return c.text == "" || c.isExact && c.text == "null"
	case binaryField:
		return c.inBytes(data) || c.inText(string(data))
	case integerField:
		// A few digits are a number, and not a byte to look for.
		return c.inText(f.Text) || len(c.raw) == len(data) && c.inBytes(data)
	}
	if c.inText(f.Text) {
		return true
	}
	// A string in JSON may be written with escapes, and a decoded string has quotes around it.
	isString, hasEscapes := strings.HasPrefix(f.Text, `"`), strings.Contains(f.Text, `\`)
	return (isString || hasEscapes && !c.isExact) && c.inJSON(f, nil)
}

func (c *condition) inHeader(h kafkawire.RecordHeader) bool {
	if c.place == "header" && c.name != "" {
		if !strings.EqualFold(h.Key, c.name) {
			return false
		}
	} else if c.inText(h.Key) {
		return true
	}
	return c.inField(plainField(h.Value, false, forSearch), h.Value)
}
