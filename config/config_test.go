package config

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func loadText(t *testing.T, text string, environ ...string) (Config, error) {
	path := filepath.Join(t.TempDir(), "sluice.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path, environ)
	if err == nil {
		err = c.Validate()
	}
	return c, err
}

const sample = `listen = "127.0.0.1:1"

[[listeners]]
listen = "127.0.0.1:2"
advertise = "sluice:2"

[topics.defaults]
retention.ms = 1000
"cleanup.policy" = ["compact", "delete"]

[limits]
request_memory = "8 MiB"
max_native_request_bytes = 1_000_000
idle_timeout = "90s"
`

func TestFileHoweverItWasSaved(t *testing.T) {
	want, err := loadText(t, sample)
	if err != nil {
		t.Fatal(err)
	}
	if l := want.Limits; l.RequestMemory != 8<<20 || l.MaxNativeRequestBytes != 1e6 || l.IdleTimeout != Duration(90*time.Second) ||
		!maps.Equal(want.Topics.Defaults.Flat(), map[string]string{"retention.ms": "1000", "cleanup.policy": "compact,delete"}) ||
		want.AllListeners()[1].Advertise != "sluice:2" || want.HTTP != Default().HTTP {
		t.Fatalf("got %+v", want)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{
		"BOM":      "\ufeff" + sample,
		"CRLF":     strings.ReplaceAll(sample, "\n", "\r\n\r\n"),
		"UTF-16":   utf16,
		"capitals": strings.NewReplacer("[limits]", "[Limits]", "idle_timeout", "IDLE_TIMEOUT", "90s", "90S", "MiB", "mib").Replace(sample),
	} {
		if got, err := loadText(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, error %v", name, got, err)
		}
	}
}

func TestVariablesBeatTheFile(t *testing.T) {
	c, err := loadText(t, sample, "SLUICE_LIMITS_REQUEST_MEMORY=2MiB", "SLUICE_TOPICS_AUTO_CREATE=false", "SLUICE_PORT=tcp://somewhere",
		"SLUICE_LISTENERS_0_ADVERTISE=other:3", "SLUICE_TOPICS_DEFAULTS=cleanup.policy=compact,delete segment.ms=5")
	if err != nil || c.Limits.RequestMemory != 2<<20 || c.Topics.AutoCreate || c.Listen != "127.0.0.1:1" ||
		c.Listeners[0].Listen != "127.0.0.1:2" || c.Listeners[0].Advertise != "other:3" || c.Topics.Defaults.Flat()["segment.ms"] != "5" {
		t.Fatalf("got %+v, error %v", c, err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"data-dir = 'x'":                 `did you mean "data_dir"`,
		"max_connections = 5":            `did you mean "limits.max_connections"`,
		"[limit]\nmax_groups = 1":        `did you mean "limits.`,
		"zookeeper = 'x'":                "docs/configuration.md",
		"listen = 9092":                  "line 1",
		"listen = 'localhost'":           "host:port",
		"limits.idle_timeout = 30":       `such as "500ms"`,
		"limits.request_memory = 'lots'": `"64MiB"`,
		"limits.max_connections = 0":     "limits.max_connections is 0; it must be from 1",
		"log.level = 'loud'":             "debug, info, warn, error",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", text, err, want)
		}
	}
}

func TestEveryPathRefusesAURL(t *testing.T) {
	for _, key := range Keys() {
		if !strings.HasSuffix(key, "_file") && !strings.HasSuffix(key, "_dir") {
			continue
		}
		text := key + " = 's3://bucket/x'"
		if inner, ok := strings.CutPrefix(text, "listeners."); ok {
			text = "[[listeners]]\n" + inner
		}
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), key+` is "s3://bucket/x", which looks like a URL`) {
			t.Errorf("%s: got %v", key, err)
		}
	}
	if _, err := Load("s3://bucket/x", nil); err == nil || !strings.Contains(err.Error(), "looks like a URL") {
		t.Errorf("loading a URL gave %v", err)
	}
}

func TestReferenceListsEveryKeyWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z_.]+)` \\| (?:`([^`]*)`)?").FindAllStringSubmatch(string(page), -1) {
		listed = append(listed, row[1])
		if row[2] == "" {
			continue
		}
		if got, err := loadText(t, row[1]+" = "+row[2]); err != nil || !reflect.DeepEqual(got, Default()) {
			t.Errorf("%s = %s is not the default; error %v", row[1], row[2], err)
		}
	}
	if keys := Keys(); !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(keys))) {
		t.Errorf("the page lists\n%v\nand the code has\n%v", listed, keys)
	}
}
