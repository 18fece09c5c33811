//go:build interop

package avro

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/internal/install"
	"github.com/sluice/sluice/registry/avro"
	"github.com/sluice/sluice/registry/format"
)

var (
	seed      = flag.Uint64("seed", 1, "the seed of the random schemas")
	pairCount = flag.Int("pairs", 20_000, "how many pairs of schemas to compare")

	//go:embed testdata/pom.xml
	pom string
)

// findings is what Java makes of one schema of a pair.
type findings struct {
	Refusal             string
	Canonical, Resolved string
	Payload             []byte
	Decoded             string
	ReadsOther          bool
}

func askJava(t *testing.T, pairs [][2]source) (all [][2]findings) {
	classpath, err := install.Maven(t.Context(), "avro", pom)
	if err != nil {
		t.Fatal(err)
	}
	input, err := json.Marshal(pairs)
	if err != nil {
		t.Fatal(err)
	}
	java := exec.CommandContext(t.Context(), "java", "-cp", classpath, "testdata/Judge.java")
	java.Stdin = bytes.NewReader(input)
	java.Stderr = os.Stderr
	output, err := java.Output()
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(output, &all); err != nil || len(all) != len(pairs) {
		t.Fatalf("Java judged %d of %d pairs: %v", len(all), len(pairs), err)
	}
	return all
}

func TestAgainstJava(t *testing.T) {
	pairs := make([][2]source, *pairCount)
	for i := range pairs {
		pairs[i] = generatePair(*seed, uint64(i))
	}
	var invalid, compatible, incompatible int
	for i, java := range askJava(t, pairs) {
		pair := pairs[i]
		schemas := [2]format.Schema{check(t, pair[0], java[0]), check(t, pair[1], java[1])}
		for reader, writer := range []int{1, 0} {
			if schemas[reader] == nil || schemas[writer] == nil {
				invalid++
				continue
			}
			err := schemas[reader].Reads(schemas[writer])
			switch {
			case (err == nil) != java[reader].ReadsOther:
				t.Errorf("Java says compatible: %t, and we say: %v\nreader: %s\nwriter: %s", java[reader].ReadsOther, err, java[reader].Resolved, java[writer].Resolved)
			case err != nil:
				incompatible++
			case java[reader].Resolved != java[writer].Resolved:
				compatible++
			}
		}
		if t.Failed() {
			t.Fatalf("that was pair %d of seed %d", i, *seed)
		}
	}
	t.Logf("%d compatible changes, %d incompatible ones, and %d with an invalid schema", compatible, incompatible, invalid)
	if min(compatible, incompatible, invalid) < len(pairs)/10 {
		t.Error("one of the outcomes is too rare for the comparison to mean much")
	}
}

// check compares one schema with Java's findings, and returns it if it is valid.
func check(t *testing.T, s source, java findings) format.Schema {
	reference := format.Reference{Name: "a.Shared", Source: &format.Source{Text: s.Reference}}
	parsed, err := avro.Parse(&format.Source{Text: s.Text, References: []format.Reference{reference}}, format.Strict)
	if (err == nil) != (java.Refusal == "") {
		t.Errorf("Java's refusal: %q\nours: %v\nschema: %s", java.Refusal, err, s.Text)
	}
	if err != nil || java.Refusal != "" {
		return nil
	}
	for form, want := range map[format.Form]string{format.Canonical: java.Canonical, format.Resolved: java.Resolved} {
		if got, err := parsed.Text(form); err != nil || got != want {
			t.Errorf("Java prints %s\nand we do   %s\nwith error %v\nschema: %s", want, got, err, s.Text)
		}
	}
	decoded, err := parsed.Decode(java.Payload)
	if err != nil || !sameJSON(decoded, []byte(java.Decoded)) {
		t.Errorf("Java wrote %s\nand we read %s\nwith error %v\nschema: %s", java.Decoded, decoded, err, java.Resolved)
	}
	// The samples of a decimal are any bytes, so they may be too many, or begin with needless ones.
	if !strings.Contains(java.Resolved, `"decimal"`) {
		encode, _ := parsed.Encoder("")
		if got, err := encode(decoded); err != nil || !bytes.Equal(got, java.Payload) {
			t.Errorf("Java encodes %s as %x\nand we as %x\nwith error %v\nschema: %s", decoded, java.Payload, got, err, java.Resolved)
		}
	}
	if err := parsed.Checker().Check(format.Payload{Data: java.Payload}, new(format.Effort)); err != nil {
		t.Errorf("Java wrote %s\nand we refuse it: %v\nschema: %s", java.Decoded, err, java.Resolved)
	}
	return parsed
}

func sameJSON(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && sameValue(x, y)
}

// sameValue allows for what Java's printer does not do: it names no branch of a union,
// and prints a decimal as its bytes.
func sameValue(ours, java any) bool {
	switch ours := ours.(type) {
	case float64:
		_, isBytes := java.(string)
		return isBytes || ours == java
	case []any:
		items, isArray := java.([]any)
		return isArray && slices.EqualFunc(ours, items, sameValue)
	case map[string]any:
		members, isObject := java.(map[string]any)
		if isObject && maps.EqualFunc(ours, members, sameValue) {
			return true
		}
		return len(ours) == 1 && sameValue(slices.Collect(maps.Values(ours))[0], java)
	}
	return ours == java
}
