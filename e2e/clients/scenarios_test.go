//go:build interop

package clients

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

// codecs is in the order of their numbers.
var codecs = []struct {
	name string
	kgo.CompressionCodec
}{
	{"none", kgo.NoCompression()}, {"gzip", kgo.GzipCompression()}, {"snappy", kgo.SnappyCompression()},
	{"lz4", kgo.Lz4Compression()}, {"zstd", kgo.ZstdCompression()},
}

// record is what the drivers write for a word.
func (s *scenario) record(partition int, offset int64, word string) *kgo.Record {
	return &kgo.Record{
		Topic: s.topic, Partition: int32(partition), Offset: offset, Key: []byte(word), Value: []byte(strings.Repeat(word, 100)),
		Headers: []kgo.RecordHeader{{Key: "word", Value: []byte(word)}, {Key: "from", Value: []byte("test")}},
	}
}

// printed is what the drivers print for records.
func printed(records ...*kgo.Record) (lines []string) {
	for _, r := range records {
		var headers []string
		for _, h := range r.Headers {
			headers = append(headers, h.Key+"="+string(h.Value))
		}
		lines = append(lines, fmt.Sprintf("%d %d %s %s %s", r.Partition, r.Offset, r.Key, r.Value, strings.Join(headers, ",")))
	}
	return lines
}

// write adds a record to each partition, in its codec.
func (s *scenario) write(word string) (lines []string) {
	for i, codec := range codecs {
		producer := s.kafka(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codec.CompressionCodec))
		r, err := producer.ProduceSync(harness.Context(s), s.record(i, 0, word)).First()
		check(s.T, err)
		producer.Close()
		lines = append(lines, printed(r)...)
	}
	return lines
}

// stored reads the topic's first n records, aborted ones included.
func (s *scenario) stored(n int) []*kgo.Record {
	return harness.Poll(s, s.kafka(kgo.ConsumeTopics(s.topic)), n)
}

// expect waits for the members to have printed as many lines as wanted, between them, and compares.
func (s *scenario) expect(want []string, members ...*process) {
	s.Helper()
	var got []string
	harness.Eventually(s, "the records", func() bool {
		got = nil
		for _, member := range members {
			got = append(got, member.lines()...)
		}
		return len(got) >= len(want)
	})
	sameLines(s.T, "consumed", got, want)
}

// committed waits until a group has these offsets, by partition, with -1 for none.
func (s *scenario) committed(group string, want ...int64) {
	s.Helper()
	becomes(s.T, "the committed offsets", want, func() []int64 {
		offsets, err := s.admin.FetchOffsets(harness.Context(s), group)
		check(s.T, err)
		got := slices.Repeat([]int64{-1}, len(codecs))
		offsets.Each(func(o kadm.OffsetResponse) { got[o.Partition] = o.At })
		return got
	})
}

// shares waits until a group is stable, and its members hold so many partitions each, in rising order.
func (s *scenario) shares(group string, want ...int) {
	s.Helper()
	becomes(s.T, "the members' shares", want, func() (got []int) {
		if s.client.kip848 {
			described, err := s.admin.DescribeConsumerGroups(harness.Context(s), group)
			check(s.T, err)
			if g := described[group]; g.State == "Stable" {
				for _, member := range g.Members {
					got = append(got, len(member.Assignment[s.topic]))
				}
			}
		} else {
			described, err := s.admin.DescribeGroups(harness.Context(s), group)
			check(s.T, err)
			for _, member := range described[group].Members {
				if a, ok := member.Assigned.AsConsumer(); ok && described[group].State == "Stable" && len(a.Topics) == 1 {
					got = append(got, len(a.Topics[0].Partitions))
				}
			}
		}
		slices.Sort(got)
		return got
	})
}

func (s *scenario) codecs() { s.roundTrip(nil, nil) }

// roundTrip has the client write a record in each codec and read it back. Some
// clients quietly stop compressing if they miss an API version that they probe for.
func (s *scenario) roundTrip(producerEnv, consumerEnv []string) {
	s.start("produce", s.topic, producerEnv...).wait()
	var want []string
	for i, codec := range codecs {
		want = append(want, printed(s.record(i, 0, codec.name))...)
	}
	records := s.stored(len(want))
	sameLines(s.T, "stored", printed(records...), want)
	for _, r := range records {
		if got := r.Attrs.CompressionType(); int32(got) != r.Partition {
			s.Errorf("%s was stored as %s", r.Key, codecs[got].name)
		}
	}
	consumer := s.start("consume", s.topic, consumerEnv...)
	s.expect(want, consumer)
	sameLines(s.T, "consumed", consumer.stop(), want)
}

// group has members come and go. Each record must be read once.
func (s *scenario) group() {
	group := s.topic
	want := s.write("alone")
	first := s.start("consume", group)
	s.expect(want, first)
	s.committed(group, 1, 1, 1, 1, 1)

	second := s.start("consume", group)
	s.shares(group, 2, 3)
	want = append(want, s.write("shared")...)
	s.expect(want, first, second)
	if n := len(second.lines()); n != 2 && n != 3 {
		s.Fatalf("the second member read %d of the 5 partitions", n)
	}
	s.committed(group, 2, 2, 2, 2, 2)

	first.stop()
	s.shares(group, 5)
	want = append(want, s.write("inherited")...)
	s.expect(want, first, second)
	s.committed(group, 3, 3, 3, 3, 3)
	second.stop()

	want = append(want, s.write("resumed")...)
	third := s.start("consume", group)
	s.expect(want, first, second, third)
	third.stop()
	s.expect(want, first, second, third)
}

func (s *scenario) administer() {
	group, old, created := s.topic, s.topic+"-old", s.topic+"-new"
	s.createTopic(old)
	s.write("doomed")
	var offsets kadm.Offsets
	offsets.AddOffset(s.topic, 0, 1, -1)
	check(s.T, s.admin.CommitAllOffsets(harness.Context(s), group, offsets))

	report := s.start("admin", group).wait()
	if !s.client.has(administration) {
		sameLines(s.T, "described", report, []string{"partitions 5"})
		return
	}
	sameLines(s.T, "described", report, []string{"partitions 5", "retention 3600000", "group " + group, "offset 1"})

	becomes(s.T, "the partition counts", []int{7, 2, 0}, func() []int {
		topics, err := s.admin.ListTopics(harness.Context(s))
		check(s.T, err)
		return []int{len(topics[s.topic].Partitions), len(topics[created].Partitions), len(topics[old].Partitions)}
	})
	becomes(s.T, "the altered config", "7200000", func() string { return s.config(s.topic, "retention.ms") })
	becomes(s.T, "the new topic's config", "compact", func() string { return s.config(created, "cleanup.policy") })
	if s.client.has(deleteRecords) {
		starts, err := s.admin.ListStartOffsets(harness.Context(s), s.topic)
		check(s.T, err)
		if start := starts[s.topic][0]; start.Offset != 1 {
			s.Errorf("after deleting a record, the log starts at %+v", start)
		}
	}
	if s.client.has(deleteGroups) {
		groups, err := s.admin.ListGroups(harness.Context(s))
		check(s.T, err)
		if _, ok := groups[group]; ok {
			s.Error("the group was not deleted")
		}
	}
}

func (s *scenario) config(topic, name string) string {
	described, err := s.admin.DescribeTopicConfigs(harness.Context(s), topic)
	check(s.T, err)
	if err := described[0].Err; !errors.Is(err, kerr.UnknownTopicOrPartition) {
		check(s.T, err)
	}
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	return ""
}

// abort writes an aborted record and its marker to partition 0.
func (s *scenario) abort(word string) {
	other := s.kafka(kgo.TransactionalID(s.topic+"-other"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(s.T, other.BeginTransaction())
	r, err := other.ProduceSync(harness.Context(s), s.record(0, 0, word)).First()
	check(s.T, err)
	check(s.T, other.EndTransaction(harness.Context(s), kgo.TryAbort))
	becomes(s.T, "the end of the log", r.Offset+2, func() int64 {
		ends, err := s.admin.ListEndOffsets(harness.Context(s), s.topic)
		check(s.T, err)
		return ends[s.topic][0].Offset
	})
}

// transactions starts the log with another producer's aborted record, so that
// a client that cannot abort has one to skip too. A marker follows each record.
func (s *scenario) transactions() {
	s.abort("foreign")
	s.start("transact", s.topic).wait()
	words := []string{"foreign", "first", "last"}
	if s.client.has(abortsAndOffsets) {
		words = slices.Insert(words, 2, "aborted")
		s.committed(s.topic, 1, -1, 1, -1, -1)
	}
	var all []string
	for i, word := range words {
		all = append(all, printed(s.record(0, int64(2*i), word))...)
	}
	sameLines(s.T, "stored", printed(s.stored(len(all))...), all)

	want := []string{all[1], all[len(all)-1]}
	consumer := s.start("consume", s.topic+"-readers")
	s.expect(want, consumer)
	sameLines(s.T, "consumed", consumer.stop(), want)
}
