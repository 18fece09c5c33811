package format_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/sluice/sluice/registry/format"
)

func TestJavaFloat(t *testing.T) {
	for want, f := range map[string]float64{
		"0.0": 0, "1.0": 1, "-0.001": -0.001, "1.0E-4": 0.0001, "9999999.0": 9999999, "1.0E7": 1e7, "1.25E10": 1.25e10,
		"4.9E-324": math.SmallestNonzeroFloat64, "-Infinity": math.Inf(-1),
	} {
		if got := format.JavaFloat(f, 64); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestJavaDecimal(t *testing.T) {
	for number, want := range map[json.Number]string{
		"1.50": "1.50", "-0.0": "0.0", "1e3": "1E+3", "-1.25e+3": "-1.25E+3", "1.5e1": "15", "12.5e-1": "1.25",
		"0.000001": "0.000001", "0.00000010": "1.0E-7", "0e2": "0E+2",
	} {
		if got := format.JavaDecimal(number); got != want {
			t.Errorf("%s: got %s, want %s", number, got, want)
		}
	}
}

func TestCompareUTF16(t *testing.T) {
	if sorted := []string{"", "B", "a", "ab", "é", "\U0001F600", "\uFF21"}; !slices.IsSortedFunc(sorted, format.CompareUTF16) {
		t.Error("a surrogate pair must come before the last of the basic plane, and a prefix first")
	}
}
