package nativewire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

// A vector is a body as the rivven-protocol crate reads it, with its JSON form.
type vector struct {
	Kind, Body string
	Message    any
}

func vectors(t testing.TB) (all []vector) {
	data, err := os.ReadFile("testdata/vectors.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for decoder.More() {
		var v vector
		if err := decoder.Decode(&v); err != nil {
			t.Fatal(err)
		}
		all = append(all, v)
	}
	return all
}

func unhex(t testing.TB, s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func recode(kind string, body []byte) (message, []byte, error) {
	if kind == "request" {
		r, err := DecodeRequest(body)
		if err != nil {
			return nil, nil, err
		}
		return r, AppendRequest(nil, r), nil
	}
	r, err := DecodeResponse(body)
	if err != nil {
		return nil, nil, err
	}
	return r, AppendResponse(nil, r), nil
}

// matches compares a decoded value with serde's JSON for it.
func matches(got reflect.Value, want any) bool {
	if got.Kind() == reflect.Struct && strings.HasPrefix(got.Type().Name(), "Option[") {
		return got.Field(1).Bool() == (want != nil) && (want == nil || matches(got.Field(0), want))
	}
	switch want := want.(type) {
	case nil:
		return got.IsNil()
	case []any:
		size, at := got.Len, got.Index
		if got.Kind() == reflect.Struct {
			size, at = got.NumField, got.Field
		} else if got.Type() == reflect.TypeFor[[]byte]() && got.IsNil() {
			return false
		}
		ok := size() == len(want)
		for i := 0; ok && i < len(want); i++ {
			ok = matches(at(i), want[i])
		}
		return ok
	case map[string]any:
		if got.Kind() == reflect.Map {
			for k, v := range got.Seq2() {
				if !matches(v, want[fmt.Sprint(k)]) {
					return false
				}
			}
			return got.Len() == len(want)
		}
		for k, v := range want {
			f := got.FieldByNameFunc(func(n string) bool { return strings.EqualFold(n, strings.ReplaceAll(k, "_", "")) })
			if !f.IsValid() || !matches(f, v) {
				return false
			}
		}
		return got.NumField() == len(want)
	}
	return fmt.Sprint(got) == fmt.Sprint(want)
}

func TestVectors(t *testing.T) {
	seen := map[string]bool{}
	for _, v := range vectors(t) {
		body := unhex(t, v.Body)
		m, frame, err := recode(v.Kind, body)
		if err != nil {
			t.Fatalf("%s: %v", v.Body, err)
		}
		seen[v.Kind+name(m)] = true
		if fields, ok := v.Message.(map[string]any); ok {
			if !matches(reflect.ValueOf(m).Elem(), fields[name(m)]) {
				t.Errorf("%s decodes to %+v, want %v", v.Body, m, v.Message)
			}
		} else if v.Message != name(m) {
			t.Errorf("%s decodes to %s, want %v", v.Body, name(m), v.Message)
		}
		if int(binary.BigEndian.Uint32(frame)) != len(body) {
			t.Errorf("%s is encoded as %x", v.Body, frame)
		}
		switch m.(type) {
		case *GroupDescription, *QuotasDescribed, *TopicConfigsDescribed: // Maps have no fixed order.
			if again, _, _ := recode(v.Kind, frame[4:]); !reflect.DeepEqual(again, m) {
				t.Errorf("%s changes when encoded: %+v", v.Body, again)
			}
		default:
			if !bytes.Equal(frame[4:], body) {
				t.Errorf("%s is encoded as %x", v.Body, frame[4:])
			}
		}
		for n := range len(body) {
			if _, _, err := recode(v.Kind, body[:n]); !errors.Is(err, ErrMalformed) {
				t.Fatalf("the first %d bytes of %s gave %v", n, v.Body, err)
			}
		}
	}
	if len(seen) != 35+37 {
		t.Errorf("the vectors cover %d messages, want 72", len(seen))
	}
}

func TestTagsMatchTheirTables(t *testing.T) {
	for tag, r := range Requests() {
		publish := strings.Contains(RequestName(r), "Publish")
		if r.requestTag() != uint32(tag) || IsPublish([]byte{byte(tag)}) != publish || IsPublish([]byte{byte(tag) | 0x80, 0}) != publish {
			t.Errorf("request %d, %s, has tag %d or is taken for the wrong kind", tag, RequestName(r), r.requestTag())
		}
	}
	for tag, build := range responses {
		if got := build().responseTag(); got != uint32(tag) {
			t.Errorf("response %d has tag %d", tag, got)
		}
	}
}

func TestBadBodiesNameTheirFault(t *testing.T) {
	for body, want := range map[string]string{
		"":                        "ends early",
		"23":                      "ends early",
		"7f":                      "unknown tag 127",
		"06 0174 02":              "flag is 2",
		"08 01ff":                 "UTF-8",
		"08 0574":                 "ends early",
		"10 0174 ffffffff10":      "32 bits",
		"10 0174 808080808000":    "32 bits",
		"1b 00 00 ffff04":         "16 bits",
		"0c ffffffffffffffffff01": "ends early",
		"0c ffffffffffffffffff02": "64 bits",
		"24 0174 00 07 00 00 00":  "durability byte 7",
		"0c a18d06" + strings.Repeat("00", MaxRequestItems+1): "more than 100000 items",
	} {
		if _, err := DecodeRequest(unhex(t, body)); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %q", body, err, want)
		}
	}
}

func TestPaddingAndTrailingBytesAreAccepted(t *testing.T) {
	for _, body := range []string{"8d00", "0d ff"} {
		if r, err := DecodeRequest(unhex(t, body)); err != nil || RequestName(r) != "Ping" {
			t.Errorf("%s gave %v, %v", body, r, err)
		}
	}
}

func TestDurabilityBytes(t *testing.T) {
	names := map[int]string{1: "Sync", 2: "Batched", 3: "Buffered"}
	for b := range 256 {
		d, err := DurabilityFromByte(byte(b))
		_, wireErr := DecodeRequest([]byte{36, 1, 't', 0, byte(b), 0, 0, 0})
		if want, ok := names[b]; ok {
			if err != nil || wireErr != nil || d.String() != want || int(d) != b {
				t.Errorf("byte %d gave %v, %v, %v", b, d, err, wireErr)
			}
			continue
		}
		for _, err := range []error{err, wireErr} {
			if bad, ok := errors.AsType[*DurabilityError](err); !ok || int(bad.Byte) != b {
				t.Errorf("byte %d gave %v", b, err)
			}
		}
	}
}

func TestMurmur2(t *testing.T) {
	if got := int32(murmur2([]byte("foobar"))); got != -790332482 {
		t.Errorf("got %d", got)
	}
}

func FuzzDecode(f *testing.F) {
	for _, v := range vectors(f) {
		f.Add(unhex(f, v.Body))
	}
	for _, r := range Requests() {
		f.Add(AppendRequest(nil, r)[4:])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, kind := range []string{"request", "response"} {
			m, frame, err := recode(kind, body)
			if err != nil {
				continue
			}
			if again, _, err := recode(kind, frame[4:]); err != nil || !reflect.DeepEqual(m, again) || len(frame)-4 > len(body) {
				t.Fatalf("%s %+v came back as %+v, %v", kind, m, again, err)
			}
		}
	})
}
