package console

import (
	"strings"
	"testing"
)

func TestBytesAreShownAsPeopleCanReadThem(t *testing.T) {
	for name, tc := range map[string]struct {
		data       string
		isKey      bool
		kind, text string
	}{
		"empty is text":                     {"", false, textField, ""},
		"a colour code leaves text as text": {"\x1b[1mok", false, textField, "\x1b[1mok"},
		"so does one byte of Latin-1":       {"a day out in Troms\xf8", false, textField, "a day out in Troms\xf8"},
		"JSON keeps its digits":             {` [1e400, 1.10]`, false, jsonField, ` [1e400, 1.10]`},
		"JSON that is cut short is text":    {`{"a": 1`, false, textField, `{"a": 1`},
		"four odd bytes are bytes":          {"\xde\xad\xbe\xef", false, binaryField, "de ad be ef"},
		"unless they are a key":             {"\xde\xad\xbe\xef", true, integerField, "-559038737"},
		"a small negative value":            {"\xff\xff\xff\xff\xff\xff\xff\xfe", false, integerField, "-2"},
		"a key of eight letters":            {"customer", true, textField, "customer"},
		"a cut spares a character":          {strings.Repeat("a", 23) + "ø", false, textField, strings.Repeat("a", 23)},
	} {
		got := plainField([]byte(tc.data), tc.isKey, 24)
		if got.Kind != tc.kind || got.Text != tc.text || got.Bytes != len(tc.data) || got.Cut != (len(tc.data) > 24) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
