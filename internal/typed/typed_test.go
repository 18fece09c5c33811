package typed

import (
	"strings"
	"testing"
	"time"
)

func TestConfigsBecomeKafkasNumbers(t *testing.T) {
	for given, want := range map[string]string{
		"retention.ms=7d": "604800000", "retention.ms= 7 Days ": "604800000", "segment.ms=1d12h": "129600000", "flush.ms=1.5s": "1500",
		"retention.ms=1.1y": "34689600000", "retention.ms=2w": "1209600000", "retention.ms=-1": "-1", "retention.ms=Forever": "-1",
		"max.compaction.lag.ms=9223372036854775807": "9223372036854775807", "retention.bytes=1GiB": "1073741824",
		"max.message.bytes=1.5 mb": "1500000", "local.retention.bytes=-2": "-2", "cleanup.policy=compact, delete": "compact, delete",
	} {
		name, value, _ := strings.Cut(given, "=")
		if got, err := Config(name, value); got != want || err != nil {
			t.Errorf("%s gives %q, %v; want %q", given, got, err, want)
		}
	}
	for _, given := range []string{
		"retention.ms=1M", "retention.ms=1GiB", "retention.ms=1.5", "retention.ms=10us", "retention.ms=-7d", "retention.ms=300y", "retention.ms=",
		"retention.ms=1d12", "segment.ms=forever", "retention.bytes=7d", "retention.bytes=1,5GiB", "retention.bytes=9EiB", "retention.bytes=-1GiB",
		"retention.bytes=500.000", "retention.bytes=1.5 B",
	} {
		name, value, _ := strings.Cut(given, "=")
		if got, err := Config(name, value); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gives %q, %v; want an error that names the config", given, got, err)
		}
	}
}

func TestPositions(t *testing.T) {
	zone := time.FixedZone("", 2*60*60)
	now := time.Date(2027, 1, 1, 12, 0, 0, 0, zone)
	for text, want := range map[string]Position{
		"First": {Kind: First}, "latest": {Kind: End}, "42": {Kind: Offset, N: 42}, "0": {Kind: Offset}, "-3": {Kind: Back, N: 3}, "+5": {Kind: Forward, N: 5},
		"1d": {Kind: Time, At: now.Add(-day)}, "-15m": {Kind: Time, At: now.Add(-15 * time.Minute)}, "2 hours ago": {Kind: Time, At: now.Add(-2 * time.Hour)},
		"100y":                   {Kind: Time, At: time.UnixMilli(0)},
		"2026-12-31":             {Kind: Time, At: time.Date(2026, 12, 31, 0, 0, 0, 0, zone)},
		"2026-12-31 08:30":       {Kind: Time, At: time.Date(2026, 12, 31, 8, 30, 0, 0, zone)},
		"1970-01-01":             {Kind: Time, At: time.UnixMilli(0)},
		"2026-12-31 08:30:00+01": {Kind: Time, At: time.Date(2026, 12, 31, 7, 30, 0, 0, time.UTC)},
		"2026-12-31t08:30:00.5z": {Kind: Time, At: time.Date(2026, 12, 31, 8, 30, 0, 5e8, time.UTC)},
	} {
		got, err := ParsePosition(text, now)
		if err != nil || got.Kind != want.Kind || got.N != want.N || !got.At.Equal(want.At) {
			t.Errorf("%s gives %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "--3", "+1h", "1.5", "2026-13-01", "31/12/2026", "1969-01-01", "99999999999999999999"} {
		if got, err := ParsePosition(text, now); err == nil {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}
