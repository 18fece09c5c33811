package console

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

// onBothEngines gives check a site with logins on each engine.
func onBothEngines(t *testing.T, check func(t *testing.T, s site)) {
	t.Run("embedded", func(t *testing.T) { check(t, startSite(t)) })
	t.Run("upstream", func(t *testing.T) { check(t, startSite(t, "--upstream", fakeCluster(t))) })
}

// writer sends each record to the partition that it names.
type writer struct {
	*kgo.Client
	site site
}

func (s site) writer(topic string, opts ...kgo.Opt) writer {
	return writer{s.kafkaAs("admin", append(opts, kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))...), s}
}

func (s site) newTopic(name string, partitions int, opts ...kgo.Opt) writer {
	s.t.Helper()
	s.admin("", fmt.Sprintf("topic create %s --partitions %d", name, partitions))
	return s.writer(name, opts...)
}

func (s site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (w writer) write(records ...*kgo.Record) {
	w.site.t.Helper()
	w.site.check(w.ProduceSync(harness.Context(w.site.t), records...).FirstErr())
}

// begin writes in a transaction, which stays open until the function that it returns is called.
func (s site) begin(topic, id string, records ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	s.t.Helper()
	w := s.writer(topic, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
	s.check(w.BeginTransaction())
	w.write(records...)
	return func(how kgo.TransactionEndTry) { s.check(w.EndTransaction(harness.Context(s.t), how)) }
}

// epoch is the time of the first of numbered's records. It is recent, so that retention keeps them.
var epoch = time.Now().UTC().Truncate(time.Hour).Add(-24 * time.Hour)

// numbered returns records a second apart, with values such as "<name 7>", that take the partitions in turn.
func numbered(name string, n, partitions int) (records []*kgo.Record) {
	for i := range n {
		records = append(records, &kgo.Record{
			Partition: int32(i % partitions), Timestamp: epoch.Add(time.Duration(i) * time.Second),
			Key: fmt.Appendf(nil, "key-%d", i), Value: fmt.Appendf(nil, "<%s %d>", name, i),
		})
	}
	return records
}

func framed(id uint32, payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, id), payload...)
}

// lookalike is an integer whose bytes are also a record of the site's schema 1.
var lookalike = framed(1, 0x80, 0x80, 0x01)

// writeOddities fills the topic "odd" with records that are hard to show.
func (s site) writeOddities() {
	long := `{"items":[` + strings.Repeat(`{"n":1},`, 1400) + `{"last":18446744073709551615}]}`
	s.newTopic("odd", 1).write(
		&kgo.Record{Key: []byte("headers"), Value: []byte("with headers"), Headers: []kgo.RecordHeader{
			{Key: "bytes", Value: []byte{0xde, 0xad, 0xbe, 0xef}}, {Key: "word", Value: []byte("deadbeef")},
			{Key: "nothing"}, {Key: "spelled", Value: []byte("null")}, {Key: "blank", Value: []byte{}},
			{Key: "large", Value: []byte(strings.Repeat("h", 19_997) + "end")},
		}},
		&kgo.Record{Key: []byte("long"), Value: []byte(long)},
		&kgo.Record{Key: []byte("log"), Value: []byte("\x1b[31mERROR\x1b[0m the disk is full")},
		&kgo.Record{Key: lookalike, Value: binary.BigEndian.AppendUint64(nil, 1<<53+1)},
		&kgo.Record{Key: []byte("unknown"), Value: framed(99, 2)},
		&kgo.Record{Key: []byte("short"), Value: framed(1, 0x80)},
		&kgo.Record{Key: []byte("decoded"), Value: framed(1, 2*21)},
		&kgo.Record{Key: []byte("escaped"), Value: []byte(`{"customer": {"city": "Troms\u00f8"}, "total": 12.50}`)},
		&kgo.Record{Key: []byte("page"), Value: []byte("<script>document.title='ran'</script>")},
		&kgo.Record{Key: []byte("tombstone")},
	)
}

// answer has what the tests read of a page of records, or of a search's step.
type answer struct {
	Records []struct {
		Offset     int64
		Key, Value struct{ Text string }
	}
	Older, Newer, Next string
	HasOlder, HasNewer bool
	Skipped, Searched  int
}

func (s site) ask(user, path string) (a answer) {
	s.t.Helper()
	status, body := s.get(user, "/console/api/"+path)
	if err := json.Unmarshal([]byte(body), &a); status != http.StatusOK || err != nil {
		s.t.Fatalf("%s got %d: %.300s", path, status, body)
	}
	return a
}

func (a answer) values() (values []string) {
	for _, r := range a.Records {
		values = append(values, r.Value.Text)
	}
	return values
}
