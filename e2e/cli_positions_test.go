package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

func TestCLIPositions(t *testing.T) {
	s := newShell(t)
	s.env = []string{"TZ=UTC"}
	s.feed("", "topic create t -p 2 -c retention.ms=forever")
	var lines strings.Builder
	for day := 1; day <= 5; day++ {
		fmt.Fprintf(&lines, `{"value":"%d","timestamp":"2020-01-0%[1]dT12:00:00Z"}`+"\n", day)
	}
	s.feed(lines.String()+fmt.Sprintf(`{"value":"6","timestamp":%d}`, time.Now().Add(-time.Hour).UnixMilli()), "produce t -p 1 --json")
	for flags, want := range map[string]string{
		"--from -3": "4 5 6", "--from -99": "1 2 3 4 5 6", "--from 1d": "6", "--from 2020-01-05": "5 6", "--from +4": "5 6",
		"--to 2": "1 2", "--to -4": "1 2", "--to 1d --from -2": "5", "--from 2020-01-02 --to 2020-01-04": "2 3", "--from -4 --to +2": "3 4",
		"--to first": "", "--from -1 --to 2": "", "--from 2020-01-06 --to 2999-01-01": "6",
	} {
		s.expect("consume t "+flags, want)
	}
	s.fails("", "consume t --from yesterday", harness.ExitUsage, "--from")
	s.fails("", "consume t --to 2 --follow", harness.ExitUsage, "--follow")

	s.expect("consume t -g g --to +2", "1 2")
	s.expect("consume t -g g --to +1", "3")
	s.expect("group reset g -p 1 --to +2", "TOPIC PARTITION FROM TO t 1 3 5")
	s.expect("group reset g -p 1 --to -4", "TOPIC PARTITION FROM TO t 1 5 1")
	s.expect("group reset g -p 1 --to +50 -n", "TOPIC PARTITION FROM TO t 1 1 6")
	s.expect("group reset g -r -t t{1,2} --to 2020-01-03", "TOPIC PARTITION FROM TO t 0 - 0 t 1 1 2")
	s.fails("", "group reset new -t t --to -5", harness.ExitNotFound, "no offsets there")

	s.fails("", "topic trim t --to 3", harness.ExitFailure, "nothing was deleted")
	s.expect("topic trim t --to end --dry-run -p 1", "TOPIC PARTITION FROM TO t 1 0 6")
	s.expect("topic trim t --to -4", "TOPIC PARTITION FROM TO t 0 0 0 t 1 0 2")
	s.expect("consume t", "3 4 5 6")
}

func TestCLICountsRecordsAndNotOffsets(t *testing.T) {
	s := newShell(t)
	producer := s.Kafka(t, kgo.TransactionalID("id"), kgo.AllowAutoTopicCreation())
	for _, value := range []string{"a", "b", "aborted", "c", "aborted"} {
		err := producer.BeginTransaction()
		if err == nil {
			err = producer.ProduceSync(harness.Context(t), &kgo.Record{Topic: "t", Value: []byte(value)}).FirstErr()
		}
		if err == nil {
			err = producer.EndTransaction(harness.Context(t), value != "aborted")
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	s.expect("consume t --from -2", "b c")
	s.expect("consume t --from -2 --uncommitted", "c aborted")

	s.Restore(t, s.Backup(t))
	s.expect("consume t --from -1", "c")
	s.expect("consume t --from +3", "")
	s.feed("d\ne\n", "produce t")
	s.expect("consume t --from -4 --to -1", "b c d")
	s.expect("consume t -g g -n 1", "a")
	s.feed("", "group reset g --to +3")
	s.expect("consume t -g g", "e")
	s.feed("", "group reset g --to -3")
	s.expect("consume t -g g", "c d e")
}

func TestCLICountsWhatCompactionHasLeft(t *testing.T) {
	t.Parallel()
	s := shell{Server: startCompacting(t, "delete.retention.ms", "0"), t: t}
	putKeys(t, s.Server, time.Hour, "a b x x x x x c x x x -x")
	harness.Eventually(t, "the topic to be compacted", func() bool { return s.feed("", "consume t -K :") == "a:\nb:\nc:\n" })
	s.expect("consume t -K : --from -2", "b: c:")
	s.expect("consume t -K : --from +2 --to +9", "c:")
	s.fails("", "topic trim t --to -1", harness.ExitFailure, "cleanup.policy")
}

func TestCLIChores(t *testing.T) {
	s := newShell(t)
	s.feed("", "topic create a.1 a.2 b -p 2 -c retention.ms=7d -c retention.bytes=1GiB")
	s.feed("", "topic create b -p 5 --if-not-exists")
	s.expect("topic config b segment.ms=1.5h", "NAME VALUE DEFAULT retention.bytes 1073741824 false retention.ms 604800000 false segment.ms 5400000 false")
	s.fails("", "topic config b retention.ms=1M", harness.ExitUsage, "minutes or months")

	s.feed("x\n", "produce a.1 -p 1")
	s.feed("y\n", "produce a.2 -p 1")
	s.expect("topic list -r a.* --json", `[{"topic":"a.1","partitions":2,"size":69},{"topic":"a.2","partitions":2,"size":69}]`)
	s.expect("topic list -r a --json", `[]`)
	s.expect("topic describe -r .*2", "TOPIC PARTITION START END SIZE a.2 0 0 0 0B a.2 1 0 1 69B")
	s.expect("consume -r .*2 b --from -1", "y")
	s.fails("", "consume -r a", harness.ExitNotFound, "whole name")
	s.fails("", "topic delete a.*", harness.ExitUsage, "--regex")

	copied := s.feed("", "consume -r a.* --json")
	s.feed(copied, "produce b --json --keep-partitions")
	s.expect("consume b -p 0", "")
	s.fails(copied, "produce narrow --json --keep-partitions", harness.ExitNotFound, "line 1")
	s.feed(copied, "produce narrow --json")
	s.feed("", "topic delete -r a.* narrow")
	s.expect("__complete topic delete ''", "b :4")

	for _, entity := range []string{"user=CN=app,O=Acme", "user=a,b,client-id=c,d", `user="a,ip=b"`, `user="CORP\alice,ip=""b""",client-id=c`, `user="CN=Doe\,Jo,ip=b"`} {
		s.feed("", "quota set "+entity+" request_rate=5")
		s.expect("quota list", "ENTITY KEY VALUE "+entity+" request_rate 5")
		s.feed("", "quota delete "+entity+" request_rate")
	}
	s.feed("", `quota set user="CORP\alice" request_rate=5`)
	s.expect("quota list", `ENTITY KEY VALUE user=CORP\alice request_rate 5`)
	s.fails("", "group reset g --to first --topic=", harness.ExitUsage, "is empty")
	s.fails("", "quota set user=a,clientid=b request_rate=5", harness.ExitFailure, "clientid")

	s.expect("schema compatibility s full-transitive", "FULL_TRANSITIVE")
	s.expect("schema compatibility --global NONE", "NONE")
	s.expect("schema compatibility s", "FULL_TRANSITIVE")
	s.expect("schema compatibility s --unset", "NONE")
	s.fails("", "schema compatibility s sideways", harness.ExitUsage, "backward")
}
