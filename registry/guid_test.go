package registry_test

import (
	"encoding/json"
	"testing"

	"github.com/sluice/sluice/registry"
)

// The first GUID is a published answer of Confluent's registry. The others are the
// MD5 of the bytes beside them, by md5sum.
func TestGUID(t *testing.T) {
	for _, c := range []struct{ name, schema, want string }{
		{
			"a text alone",
			`{"text":"{\"type\":\"record\",\"name\":\"User\",\"namespace\":\"ssup2.com\",\"fields\":[{\"name\":\"id\",\"type\":\"int\"},{\"name\":\"name\",\"type\":\"string\"},{\"name\":\"email\",\"type\":\"string\"}]}"}`,
			"e06655b8-8d49-9800-f924-ea691503f834",
		},
		// T n s \0\0\1\2
		{"a reference", `{"text":"T","references":[{"name":"n","subject":"s","version":258}]}`, "eb05cf55-1da2-0420-15fe-ef179068671a"},
		// T \1
		{"empty metadata", `{"text":"T","metadata":{}}`, "ab648bfa-17fa-36e6-7f82-321c0eb846cb"},
		// T \1 p x y a 1 😀 2 ～ 3 u v
		{
			"metadata in Java's order",
			`{"text":"T","metadata":{"tags":{"p":["y","x","y"]},"properties":{"～":"3","😀":"2","a":1},"sensitive":["v","u"]}}`,
			"ec42b434-d717-4f0c-a84e-1ab574cde879",
		},
		// T \1 m TRANSFORM UPGRADE J d doc CONDITION WRITE CEL t k v e ok no \1
		{
			"rules",
			`{"text":"T","ruleSet":{"domainRules":[{"name":"d","doc":"doc","kind":"CONDITION","mode":"WRITE","type":"CEL","tags":["t"],"params":{"k":"v"},
			"expr":"e","onSuccess":"ok","onFailure":"no","disabled":true}],"migrationRules":[{"name":"m","kind":"TRANSFORM","mode":"UPGRADE","type":"J"}]}}`,
			"711eb496-d19c-cb3d-be0a-e928963d1ba1",
		},
	} {
		var s registry.Schema
		if got := must(&s, json.Unmarshal([]byte(c.schema), &s)).GUID(); got != c.want {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}
