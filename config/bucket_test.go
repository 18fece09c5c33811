package config

import (
	"strings"
	"testing"
)

func TestBucketURLsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]BucketPlace{
		"s3://logs":              {Name: "logs"},
		"s3://logs/":             {Name: "logs"},
		" S3://logs/a/b/\r\n":    {Name: "logs", Prefix: "a/b"},
		"s3://logs//Team@x/a%20": {Name: "logs", Prefix: "Team@x/a%20"},
	} {
		if got, err := (&Bucket{URL: text}).Place(); err != nil || got != want {
			t.Errorf("%q: got %+v, error %v", text, got, err)
		}
	}
}

func TestBucketErrorsNameTheCauseAndNoSecret(t *testing.T) {
	const valid = "bucket.url = 's3://logs/x'\n"
	for text, want := range map[string]string{
		"bucket.url = 'logs/x'":                                "s3://NAME/PREFIX",
		"bucket.url = 's3:///x'":                               "NAME has only",
		"bucket.url = 's3://" + strings.Repeat("n", 256) + "'": "NAME has only",
		"bucket.url = 's3://logs/a/../b'":                      "no part of it",
		"bucket.url = 'https://key:hunter2@minio/logs'":        "bucket.endpoint",
		"bucket.url = 's3://key:hunter2/x@logs/x'":             "AWS_ACCESS_KEY_ID",
		"bucket.url = 's3://logs/x?secret=hunter2'":            "AWS_ACCESS_KEY_ID",
		"bucket.url = s3://key:hunter2@logs/x":                 "line 1",
		valid + "bucket.endpoint = 'http://key:hunter2@h'":     "AWS_ACCESS_KEY_ID",
		valid + "bucket.endpoint = 'minio:9000'":               "https://minio:9000",
		valid + "bucket.secret_key = 'hunter2'":                "unknown key",
		valid + "upstream = ['kafka:9092']":                    "only one of",
		valid + "bucket.lease = '1ms'":                         "bucket.lease is 1ms",
		valid + "storage.local_bytes = 10":                     "storage.local_bytes is 10B",
		"bucket.wait = true":                                   "bucket.wait needs a bucket",
		"bucket.failover = true":                               "needs a bucket",
		"storage.local_bytes = '1GiB'":                         "storage.local_bytes needs a bucket",
	} {
		_, err := loadText(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q in it", text, err, want)
		}
	}
}

func TestVariablesNamedAfterTheBucketsFlagsGetAWarning(t *testing.T) {
	got := strings.Join(NearMisses([]string{"SLUICE_BUCKET=s3://logs", "SLUICE_FAILOVER=true"}), "\n")
	if !strings.Contains(got, "SLUICE_BUCKET_URL?") || !strings.Contains(got, "SLUICE_BUCKET_FAILOVER?") {
		t.Errorf("got %q", got)
	}
}
