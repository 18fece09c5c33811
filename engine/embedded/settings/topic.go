package settings

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
)

// DefaultMaxMessageBytes leaves room for a 1 MiB value with its key and headers.
const DefaultMaxMessageBytes = 1<<20 + 64<<10

const (
	hourMs = 60 * 60 * 1000
	dayMs  = 24 * hourMs

	maxJavaArray = math.MaxInt32 - 8

	noReplicas = "one node has no replicas"
	allShipped = "a bucket takes every record at once and keeps it, so with one only the default is accepted"
	ownFiles   = "the store sizes, indexes and deletes its files by itself"
)

// Topics is the table of topic configs.
var Topics = sorted(slices.Concat(Validation, Table{
	list("cleanup.policy", "delete", "a list of compact, delete, both or neither", validPolicies).broker("log.cleanup.policy").
		doc("Whether old records are deleted, compacted by key, both or neither."),
	int64From("retention.ms", 7*dayMs, -1).broker("log.retention.ms").
		doc("A segment is deleted once its newest record is this old; -1 keeps it. Until this is set, age counts from a record's arrival."),
	int64From("retention.bytes", -1, math.MinInt64).broker("log.retention.bytes").
		doc("Old segments are deleted while a partition would keep this many bytes; -1 sets no limit."),
	int32From("segment.bytes", 1<<30, 1<<20).broker("log.segment.bytes").
		doc("The size at which a partition starts a new segment."),
	int64From("segment.ms", 7*dayMs, 1).broker("log.roll.ms").
		doc("The age at which a partition starts a new segment."),

	int64From("delete.retention.ms", dayMs, 0).broker("log.cleaner.delete.retention.ms").
		doc("How long a tombstone stays after it is first compacted."),
	int64From("min.compaction.lag.ms", 0, 0).broker("log.cleaner.min.compaction.lag.ms").
		doc("Records younger than this are not compacted."),
	int64From("max.compaction.lag.ms", math.MaxInt64, 1).broker("log.cleaner.max.compaction.lag.ms").
		doc("A record this old makes its partition due for compaction."),
	ratio("min.cleanable.dirty.ratio", "0.5").broker("log.cleaner.min.cleanable.ratio").
		doc("The share of uncompacted bytes that makes a partition due for compaction."),

	int32From("max.message.bytes", DefaultMaxMessageBytes, 0).broker("message.max.bytes").
		doc("The largest record batch that is accepted, as sent."),
	int32Between("max.decompressed.message.bytes", maxJavaArray, 1, maxJavaArray).broker("max.decompressed.message.bytes").
		doc("The largest record that a compressed batch may hold."),
	word("message.timestamp.type", "CreateTime", "LogAppendTime").broker("log.message.timestamp.type").
		doc("Whether records keep the producer's time or take the server's."),
	int64From("message.timestamp.before.max.ms", math.MaxInt64, 0).broker("log.message.timestamp.before.max.ms").
		doc("How far in the past a producer's timestamp may lie."),
	int64From("message.timestamp.after.max.ms", hourMs, 0).broker("log.message.timestamp.after.max.ms").
		doc("How far in the future a producer's timestamp may lie."),
	int64From("flush.messages", math.MaxInt64, 1).broker("log.flush.interval.messages").
		doc("Every write starts a sync at once; a batch of this many records also waits for it under acks=1."),
	int64From("flush.ms", math.MaxInt64, 0).broker("log.flush.interval.ms").
		doc("Always met, since every write starts a sync at once."),

	word("compression.type", "producer", "uncompressed", "gzip", "snappy", "lz4", "zstd").broker("compression.type").
		doc("The codec in which batches are stored; producer keeps them as sent."),
	gzipLevel().broker("compression.gzip.level").doc(levelDoc),
	int32Between("compression.lz4.level", 9, 1, 17).broker("compression.lz4.level").doc(levelDoc),
	int32Between("compression.zstd.level", 3, -1<<17, 22).broker("compression.zstd.level").doc(levelDoc),

	boolean(remoteStorage, false).
		doc("Whether segments may leave the disk once the bucket has them. With a bucket, the default unless the topic is compacted."),
	int64From("local.retention.ms", -2, -2).broker("log.local.retention.ms").
		doc("With a bucket, a segment leaves the disk once its newest record is this old; -2 and -1 leave that to storage.local_bytes."),
	int64From("local.retention.bytes", -2, -2).broker("log.local.retention.bytes").
		doc("With a bucket, old segments leave the disk while it would keep this many bytes of the partition; -2 and -1 set no limit."),

	boolean("errors.deadletterqueue.group.enable", false).doc("Whether share groups may write their dead letters to the topic."),

	int32From("min.insync.replicas", 1, 1).broker("min.insync.replicas").inert("as in Kafka, a write needs no more replicas than its partition has"),
	boolean("unclean.leader.election.enable", false).broker("unclean.leader.election.enable").inert(noReplicas),
	throttledReplicas("leader.replication.throttled.replicas").inert(noReplicas),
	throttledReplicas("follower.replication.throttled.replicas").inert(noReplicas),

	int64From("remote.copy.lag.ms", 0, -1).broker("log.remote.copy.lag.ms").inert(allShipped),
	int64From("remote.copy.lag.bytes", -1, -1).broker("log.remote.copy.lag.bytes").inert(allShipped),
	boolean("remote.log.copy.disable", false).inert(allShipped),
	boolean("remote.log.delete.on.disable", false).inert(allShipped),

	int32From("segment.index.bytes", 10<<20, 4).broker("log.index.size.max.bytes").inert(ownFiles),
	int32From("index.interval.bytes", 4096, 0).broker("log.index.interval.bytes").inert(ownFiles),
	int64From("segment.jitter.ms", 0, 0).broker("log.roll.jitter.ms").inert(ownFiles),
	int64From("file.delete.delay.ms", 60_000, 0).broker("log.segment.delete.delay.ms").inert(ownFiles),
	boolean("preallocate", false).broker("log.preallocate").inert(ownFiles),
}))

const levelDoc = "Must keep its default while compression.type names this codec."

func validPolicies(items []string) bool {
	return !slices.ContainsFunc(items, func(s string) bool { return s != "compact" && s != "delete" })
}

func gzipLevel() Definition {
	d := int32Between("compression.gzip.level", -1, -1, 9)
	parse := d.parse
	d.accepts = "-1, or a whole number from 1 to 9"
	d.parse = func(s string) (string, bool) {
		normal, ok := parse(s)
		return normal, ok && normal != "0"
	}
	return d
}

var replicaPattern = regexp.MustCompile(`^([0-9]+:[0-9]+)?$`)

func throttledReplicas(name string) Definition {
	return list(name, "", "* or a list of partition:broker pairs", func(items []string) bool {
		return slices.Equal(items, []string{"*"}) ||
			!slices.ContainsFunc(items, func(s string) bool { return !replicaPattern.MatchString(s) })
	})
}

// Topic is what a topic's configs ask of the engine. A span too long for a
// Duration is the longest Duration.
type Topic struct {
	// Delete and Compact are the cleanup policy.
	Delete, Compact bool
	// Retention and RetentionBytes set no limit if they are negative.
	Retention      time.Duration
	RetentionBytes int64
	// RetentionChosen is false if Retention is only the default.
	RetentionChosen bool
	SegmentAge      time.Duration
	SegmentBytes    int64
	Tiers           Tiers

	DeleteRetention   time.Duration
	MinCompactionLag  time.Duration
	MaxCompactionLag  time.Duration
	MinCleanableRatio float64

	// MaxMessageBytes limits a batch as sent.
	MaxMessageBytes int
	// MaxDecompressedRecordBytes limits each record of a compressed batch.
	MaxDecompressedRecordBytes int
	LogAppendTime              bool
	TimestampBeforeMaxMs       int64
	TimestampAfterMaxMs        int64
	// A batch of FlushMessages records or more is synced before any reply.
	FlushMessages int64
	// Recompress asks that batches be stored in Codec, and not as sent.
	Recompress bool
	Codec      kafkawire.Codec
	Validation engine.Validation
	// TakesDeadLetters lets share groups write to the topic.
	TakesDeadLetters bool
}

// ResolveTopic lays topic configs over their defaults; later layers win. Its
// errors wrap ErrInvalid.
func ResolveTopic(layers ...map[string]string) (Topic, error) {
	v, err := Topics.resolve(layers)
	if err != nil {
		return Topic{}, err
	}
	if low, high := v.int64("min.compaction.lag.ms"), v.int64("max.compaction.lag.ms"); low > high {
		return Topic{}, invalid("min.compaction.lag.ms", v["min.compaction.lag.ms"], fmt.Sprintf("at most max.compaction.lag.ms, which is %d", high))
	}
	if level, ok := Topics.Lookup("compression." + v["compression.type"] + ".level"); ok && v[level.Name] != level.Default {
		return Topic{}, invalid(level.Name, v[level.Name], level.Default+", because batches are recompressed only at the codec's default level")
	}
	cleanableRatio, err := strconv.ParseFloat(v["min.cleanable.dirty.ratio"], 64)
	if err != nil {
		return Topic{}, fmt.Errorf("%w: min.cleanable.dirty.ratio: %w", ErrInvalid, err)
	}
	t := Topic{
		Delete:                     slices.Contains(SplitList(v["cleanup.policy"]), "delete"),
		Compact:                    v.compacts(),
		Retention:                  v.duration("retention.ms"),
		RetentionBytes:             v.int64("retention.bytes"),
		SegmentAge:                 v.duration("segment.ms"),
		SegmentBytes:               v.int64("segment.bytes"),
		Tiers:                      v.tiers(layers),
		DeleteRetention:            v.duration("delete.retention.ms"),
		MinCompactionLag:           v.duration("min.compaction.lag.ms"),
		MaxCompactionLag:           v.duration("max.compaction.lag.ms"),
		MinCleanableRatio:          cleanableRatio,
		MaxMessageBytes:            int(v.int64("max.message.bytes")),
		MaxDecompressedRecordBytes: int(v.int64("max.decompressed.message.bytes")),
		LogAppendTime:              v["message.timestamp.type"] == "LogAppendTime",
		TimestampBeforeMaxMs:       v.int64("message.timestamp.before.max.ms"),
		TimestampAfterMaxMs:        v.int64("message.timestamp.after.max.ms"),
		FlushMessages:              v.int64("flush.messages"),
		Validation:                 v.validation(),
		TakesDeadLetters:           v["errors.deadletterqueue.group.enable"] == "true",
	}
	t.RetentionChosen = anySets(layers, "retention.ms")
	for codec := kafkawire.Uncompressed; codec <= kafkawire.Zstd; codec++ {
		if codec.String() == v["compression.type"] {
			t.Recompress, t.Codec = true, codec
		}
	}
	return t, nil
}

func (v values) duration(name string) time.Duration {
	ms := v.int64(name)
	if ms > int64(math.MaxInt64/time.Millisecond) {
		return math.MaxInt64
	}
	return time.Duration(ms) * time.Millisecond
}
