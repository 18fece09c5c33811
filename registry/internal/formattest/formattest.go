// Package formattest has the checks that the tests of every schema language make.
package formattest

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/registry/format"
)

// Language is a parser.
type Language format.Parser

// Parse returns a schema that must be valid.
func (l Language) Parse(t *testing.T, text string, references ...format.Reference) format.Schema {
	t.Helper()
	s, err := l(&format.Source{Text: text, References: references}, format.Strict)
	if err != nil {
		t.Fatalf("%.300s: %v", text, err)
	}
	return s
}

// Tolerates returns a schema that must be refused with the given words when it is
// new, and be taken when it is stored.
func (l Language) Tolerates(t *testing.T, text, words string, references ...format.Reference) format.Schema {
	t.Helper()
	source := &format.Source{Text: text, References: references}
	if _, err := l(source, format.Strict); !says(err, words) {
		t.Errorf("%.300s: got %.300v, want %q", text, err, words)
	}
	s, err := l(source, format.Lenient)
	if err != nil {
		t.Fatalf("%.300s: %v", text, err)
	}
	return s
}

// Text returns a form of a schema.
func Text(t *testing.T, s format.Schema, form format.Form) string {
	t.Helper()
	text, err := s.Text(form)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// Prints checks a form of a schema, and that this form of the result is the same.
func (l Language) Prints(t *testing.T, form format.Form, text, want string, references ...format.Reference) {
	t.Helper()
	for _, text := range []string{text, want} {
		if got := Text(t, l.Parse(t, text, references...), form); got != want {
			t.Errorf("%s\ngives\n%s\nwant\n%s", text, got, want)
		}
	}
}

// LegacyIdentity returns that of a schema that must be valid.
func (l Language) LegacyIdentity(t *testing.T, text string) string {
	t.Helper()
	identity, err := l.Parse(t, text).LegacyIdentity()
	if err != nil {
		t.Fatal(err)
	}
	return string(identity)
}

// Reference returns a named source.
func Reference(name, text string, references ...format.Reference) format.Reference {
	return format.Reference{Name: name, Source: &format.Source{Text: text, References: references}}
}

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

// Refuses checks that each text is refused with the given words.
func (l Language) Refuses(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, words := range cases {
		if _, err := l(&format.Source{Text: text}, format.Strict); !says(err, words) {
			t.Errorf("%.100s: got %.300v, want %q", text, err, words)
		}
	}
}

// Change is a name, a writer's schema, a reader's, and words of the reason why
// they are incompatible, if they are.
type Change = [4]string

// Compare checks each change.
func (l Language) Compare(t *testing.T, changes []Change) {
	for _, c := range changes {
		t.Run(c[0], func(t *testing.T) {
			err := l.Parse(t, c[2]).Reads(l.Parse(t, c[1]))
			if reason := c[3]; reason == "" && err != nil || reason != "" && !says(err, reason) {
				t.Errorf("got %v, want %q", err, reason)
			}
		})
	}
}

// Decodes checks the JSON that a payload gives.
func Decodes(t *testing.T, s format.Schema, payload, want string) {
	t.Helper()
	if got, err := s.Decode([]byte(payload)); err != nil || string(got) != want {
		t.Errorf("got %s and error %v, want %s", got, err, want)
	}
}

// CannotDecode checks that a payload is refused with the given words.
func CannotDecode(t *testing.T, s format.Schema, payload, words string) {
	t.Helper()
	if _, err := s.Decode([]byte(payload)); !says(err, words) {
		t.Errorf("got %.300v, want %q", err, words)
	}
}

// Encode returns the payload for a text.
func Encode(s format.Schema, message, text string) ([]byte, error) {
	encode, err := s.Encoder(message)
	if err != nil {
		return nil, err
	}
	return encode([]byte(text))
}

// Encodes checks the payload that a text gives, and that decoding and encoding it gives it again.
func Encodes(t *testing.T, s format.Schema, message, text, want string) {
	t.Helper()
	decoded, err := s.Decode([]byte(want))
	if err != nil {
		t.Errorf("%q: %v", want, err)
	}
	for _, text := range []string{text, string(decoded)} {
		if got, err := Encode(s, message, text); err != nil || string(got) != want {
			t.Errorf("%s gives %q and error %v, want %q", text, got, err, want)
		}
	}
}

// CannotEncode checks that each text is refused with the given words.
func CannotEncode(t *testing.T, s format.Schema, message string, cases map[string]string) {
	t.Helper()
	for text, words := range cases {
		if _, err := Encode(s, message, text); !says(err, words) {
			t.Errorf("%.100s: got %.300v, want %q", text, err, words)
		}
	}
}

// Checks holds payloads against a schema. Each has words of its refusal, or "" if it passes.
func Checks(t *testing.T, s format.Schema, cases map[string]string) {
	t.Helper()
	checker := s.Checker()
	for payload, words := range cases {
		var effort format.Effort
		effort.Earn(len(payload))
		err := checker.Check(format.Payload{Data: []byte(payload)}, &effort)
		if words == "" && err != nil || words != "" && !says(err, words) {
			t.Errorf("%.100q: got %.300v, want %q", payload, err, words)
		}
	}
}
