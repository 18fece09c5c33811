package settings

import (
	"errors"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

func TestDefaultsAreNormalized(t *testing.T) {
	for _, d := range Topics {
		if got, err := d.Normalize(d.Default); err != nil || got != d.Default || d.Doc == "" {
			t.Errorf("%s: default %q normalizes to %q, %v; doc %q", d.Name, d.Default, got, err, d.Doc)
		}
	}
}

func TestLaterLayersWin(t *testing.T) {
	got, err := ResolveTopic(
		map[string]string{"retention.ms": "5", "segment.ms": "60000"},
		nil,
		map[string]string{"retention.ms": "-1", "cleanup.policy": " compact , delete\r\n", "compression.type": "lz4"},
	)
	want := Topic{
		Delete: true, Compact: true, Retention: -time.Millisecond, RetentionBytes: -1, RetentionChosen: true,
		SegmentAge: time.Minute, SegmentBytes: 1 << 30, Tiers: Tiers{LocalRetention: -2 * time.Millisecond, LocalRetentionBytes: -2},
		DeleteRetention: 24 * time.Hour, MaxCompactionLag: math.MaxInt64, MinCleanableRatio: 0.5,
		MaxMessageBytes: 1114112, MaxDecompressedRecordBytes: 2147483639,
		TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: 3600000,
		FlushMessages: math.MaxInt64, Recompress: true, Codec: kafkawire.LZ4,
	}
	if err != nil || got != want {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestNormalize(t *testing.T) {
	for _, c := range [][3]string{
		{"retention.ms", " +007 ", "7"},
		{"preallocate", "TRUE", "true"},
		{"cleanup.policy", "", ""},
		{"cleanup.policy", "delete, compact,delete", "delete,compact"},
		{"min.cleanable.dirty.ratio", "1", "1.0"},
		{"min.cleanable.dirty.ratio", ".010", "0.01"},
		{"min.cleanable.dirty.ratio", "0.0001", "1.0E-4"},
		{"leader.replication.throttled.replicas", "0:1, 1:1", "0:1,1:1"},
	} {
		if got, err := Topics.Normalize(c[0], c[1]); err != nil || got != c[2] {
			t.Errorf("%s=%q: got %q, %v, want %q", c[0], c[1], got, err, c[2])
		}
	}
}

func TestRefusalsNameKeyValueAndRemedy(t *testing.T) {
	base := map[string]string{"max.compaction.lag.ms": "10", "compression.type": "zstd"}
	for _, c := range [][3]string{
		{"retention.ms", "-2", "from -1"},
		{"retention.ms", "7d", "whole number"},
		{"segment.bytes", "2147483648", "to 2147483647"},
		{"cleanup.policy", "Compact", "compact, delete"},
		{"cleanup.policy", "compact,", "compact, delete"},
		{"message.timestamp.type", "logappendtime", "LogAppendTime"},
		{"min.cleanable.dirty.ratio", "NaN", "0 to 1"},
		{"compression.gzip.level", "0", "1 to 9"},
		{"compression.zstd.level", "19", "default level"},
		{"min.compaction.lag.ms", "11", "at most max.compaction.lag.ms"},
		{"Retention.ms", "", "lower case, like retention.ms"},
		{"retention_ms", "", "did you mean retention.ms"},
	} {
		_, err := ResolveTopic(base, map[string]string{c[0]: c[1]})
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("%s=%q: got %v", c[0], c[1], err)
			continue
		}
		for _, part := range c {
			if !strings.Contains(err.Error(), part) {
				t.Errorf("%q does not mention %q", err, part)
			}
		}
	}
}

func TestEditTreatsListsAsSets(t *testing.T) {
	configs := map[string]string{}
	for _, step := range []struct {
		op          kmsg.IncrementalAlterConfigOp
		value, want string
	}{
		{kmsg.IncrementalAlterConfigOpAppend, "compact, delete", "delete,compact"},
		{kmsg.IncrementalAlterConfigOpSubtract, " delete,absent", "compact"},
		{kmsg.IncrementalAlterConfigOpSubtract, "compact", ""},
		{kmsg.IncrementalAlterConfigOpAppend, "compact", "compact"},
	} {
		if err := Topics.Edit(configs, step.op, "cleanup.policy", step.value); err != nil || configs["cleanup.policy"] != step.want {
			t.Fatalf("%+v: got %q, %v", step, configs, err)
		}
	}
	if err := Topics.Edit(configs, kmsg.IncrementalAlterConfigOpAppend, "retention.ms", "1"); !errors.Is(err, ErrInvalid) {
		t.Fatalf("appending to a number: %v", err)
	}
}

func TestEveryTopicConfigCanHaveAStaticDefault(t *testing.T) {
	given := map[string]string{}
	for _, d := range Topics {
		given[d.Name] = d.Default
	}
	b := Broker{Static: StaticTopicDefaults(given)}
	b.Static["node.id"] = "1"
	if got := b.TopicDefaults(); !maps.Equal(got, given) {
		t.Errorf("got %v, want %v", got, given)
	}
	for _, e := range b.DescribeTopic(nil) {
		if e.Source != kmsg.ConfigSourceStaticBrokerConfig {
			t.Errorf("%s has the source %s", e.Name, e.Source)
		}
	}
}

func TestAGroupsHeartbeatMustFitTheBrokersSession(t *testing.T) {
	b := Broker{Static: map[string]string{"group.consumer.session.timeout.ms": "6000"}}
	own := map[string]string{"consumer.heartbeat.interval.ms": "6000"}
	if err := b.CheckGroup(own); !errors.Is(err, ErrInvalid) {
		t.Errorf("got %v", err)
	}
	own["consumer.session.timeout.ms"] = "45000"
	if err := b.CheckGroup(own); err != nil {
		t.Error(err)
	}
}

func TestAnUnknownNameGetsNoFalseHint(t *testing.T) {
	_, err := Topics.Normalize("no.such.config", "1")
	if want := `invalid config: no config is named "no.such.config"`; err == nil || err.Error() != want {
		t.Fatal(err)
	}
}
