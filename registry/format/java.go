package format

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A canonical text is what a Java program prints, and a schema's GUID is a hash of
// it. So this file spells and sorts values exactly as Java does.

// JSONStyle says how to write a value that ReadJSON returned.
type JSONStyle struct {
	SortKeys bool
	// Fraction respells a number that has a point or an exponent.
	Fraction func(json.Number) string
}

// Append writes a value without spaces.
func (s JSONStyle) Append(text []byte, value any) []byte {
	switch value := value.(type) {
	case *Object:
		keys := value.Keys
		if s.SortKeys {
			keys = slices.SortedFunc(slices.Values(keys), CompareUTF16)
		}
		text = append(text, '{')
		for i, key := range keys {
			if i > 0 {
				text = append(text, ',')
			}
			text = append(appendString(text, key), ':')
			text = s.Append(text, value.Values[key])
		}
		return append(text, '}')
	case []any:
		text = append(text, '[')
		for i, item := range value {
			if i > 0 {
				text = append(text, ',')
			}
			text = s.Append(text, item)
		}
		return append(text, ']')
	case json.Number:
		switch {
		case !IsInteger(value):
			return append(text, s.Fraction(value)...)
		case value == "-0":
			return append(text, '0')
		}
		return append(text, value...)
	case string:
		return appendString(text, value)
	case bool:
		return strconv.AppendBool(text, value)
	}
	return append(text, "null"...)
}

// IsInteger reports whether a number is written without a point or an exponent.
func IsInteger(n json.Number) bool { return !strings.ContainsAny(string(n), ".eE") }

// appendString escapes only what JSON requires, unlike package encoding/json.
func appendString(text []byte, s string) []byte {
	const escaped, letters = "\"\\\b\t\n\f\r", `"\btnfr`
	text = append(text, '"')
	for _, c := range []byte(s) {
		switch i := strings.IndexByte(escaped, c); {
		case i >= 0:
			text = append(text, '\\', letters[i])
		case c < ' ':
			text = fmt.Appendf(text, `\u%04X`, c)
		default:
			text = append(text, c)
		}
	}
	return append(text, '"')
}

// CompareUTF16 orders strings as Java does.
func CompareUTF16(a, b string) int {
	for a != "" && b != "" {
		x, xBytes := utf8.DecodeRuneInString(a)
		y, yBytes := utf8.DecodeRuneInString(b)
		if x != y {
			return slices.Compare(utf16.AppendRune(nil, x), utf16.AppendRune(nil, y))
		}
		a, b = a[xBytes:], b[yBytes:]
	}
	return len(a) - len(b)
}

// JavaFloat spells a float of 32 or 64 bits: 1.0, 0.001, 1.0E-4, 1.5E7, NaN.
func JavaFloat(f float64, bits int) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		plain := strconv.FormatFloat(f, 'f', -1, bits)
		if !strings.Contains(plain, ".") {
			plain += ".0"
		}
		return plain
	}
	text := strconv.FormatFloat(f, 'E', -1, bits)
	if !strings.Contains(text, ".") {
		text = strconv.FormatFloat(f, 'E', 1, bits)
	}
	digits, exponent, _ := strings.Cut(text, "E")
	power, _ := strconv.Atoi(exponent)
	return digits + "E" + strconv.Itoa(power)
}

// JavaDecimal spells a number as a BigDecimal, which keeps every digit: 1.50, 1E+3, 1E-7.
func JavaDecimal(n json.Number) string {
	mantissa, exponent, _ := strings.Cut(strings.ToUpper(string(n)), "E")
	power, _ := strconv.Atoi(exponent)
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), ".")
	digits, sign := strings.TrimLeft(whole+fraction, "0"), ""
	if digits == "" {
		digits = "0"
	} else if mantissa[0] == '-' {
		sign = "-"
	}
	scale := len(fraction) - power
	// magnitude is the power of ten of the first digit.
	switch magnitude := len(digits) - 1 - scale; {
	case scale == 0:
		return sign + digits
	case scale > 0 && magnitude >= 0:
		return sign + digits[:magnitude+1] + "." + digits[magnitude+1:]
	case scale > 0 && magnitude >= -6:
		return sign + "0." + strings.Repeat("0", -magnitude-1) + digits
	case len(digits) == 1:
		return fmt.Sprintf("%s%sE%+d", sign, digits, magnitude)
	default:
		return fmt.Sprintf("%s%s.%sE%+d", sign, digits[:1], digits[1:], magnitude)
	}
}
