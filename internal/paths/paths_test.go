package paths

import (
	"strings"
	"testing"
)

func TestWhatIsNoPathIsRefused(t *testing.T) {
	for want, values := range map[string][]string{
		"a URL": {
			"s3://bucket/x", "S3://bucket", "gs://bucket", "file:///data", "FILE:data", "https://host/x", "s3:/bucket", "s3:",
			"git+ssh://host", "jdbc:postgresql://host/db", "user@host:/backups", " s3://bucket", "s3:bucket/x", "me@host:backups",
		},
		"in memory":         {":memory:", ":MEMORY:", "file::memory:", "file::memory:?cache=private", ":memory:?x=/y", "sqlite::memory:"},
		"a standard stream": {"-", "-\n"},
		"is empty":          {"", " "},
	} {
		for _, value := range values {
			if err := CheckDirectory("--to", value); err == nil || !strings.HasPrefix(err.Error(), "--to is ") || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gave %v, want %q in it", value, err, want)
			}
		}
	}
}

func TestPathsPass(t *testing.T) {
	for _, value := range []string{
		".", "/", "data", "../data", "./-", "./s3:", "./s3://bucket", "./:memory:", "/mnt/s3:/bucket", "-x", "memory", "files",
		"backup-2026-01-31T12:00:00Z", "backup-12:30/data", "/dev/stdin",
	} {
		if err := CheckFile("--from", value); err != nil {
			t.Error(err)
		}
	}
}

func TestInputMayBeStandardInputAndNoURL(t *testing.T) {
	if err := CheckInput("FILE", "-"); err != nil {
		t.Error(err)
	}
	if err := CheckInput("FILE", "s3://bucket"); err == nil || !strings.Contains(err.Error(), "or - for standard input") {
		t.Errorf("a URL gave %v", err)
	}
}

func TestErrorsHideSecrets(t *testing.T) {
	for value, shown := range map[string]string{
		"s3://bucket/x":                        "s3://bucket/x",
		"https://me:secret@host/x":             "https://***@host/x",
		"https://secret@host":                  "https://***@host",
		"s3:/me:se/cr@et@bucket":               "s3:/***@bucket",
		"me:secret@host:/x":                    "***@host:/x",
		"https://me:secret@host?key=secret":    "https://***@host?***",
		"https://me:se?cret@host":              "https://***",
		"https://host?me=a@b&password=secret":  "https://***",
		"jdbc:sqlserver://host;password=other": "jdbc:sqlserver://host;***",
	} {
		if err := CheckFile("key", value); err == nil || !strings.Contains(err.Error(), `"`+shown+`"`) {
			t.Errorf("%s gave %v, want it shown as %s", value, err, shown)
		}
	}
}
