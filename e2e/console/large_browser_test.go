//go:build interop

package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The cursors here are longer than the 16 KiB of a request's headers. Sending them in a body is no change.
func TestThousandsOfPartitionsInBrowser(t *testing.T) {
	const partitions = 6500
	s := startSite(t, "--upstream", fakeCluster(t))
	w := s.newTopic("wide", partitions)
	w.write(numbered("n", partitions, partitions)...)
	s.Options.Config = "[console]\nchanges = false"
	s.Restart(t)

	b := s.browse("admin")
	b.open("topic?name=wide")
	b.shows("Read-only", "<n 6499>", "<n 6450>")
	b.click("Older")
	b.shows("<n 6449>", "<n 6400>", "!<n 6450>")
	b.holds(`location.hash.length > 16384`)
	b.click("Tail")
	b.shows("Waiting for new records")
	s.writer("wide").write(&kgo.Record{Partition: partitions - 1, Value: []byte("the latest")})
	b.shows("1 new record shown", "the latest")
	b.open("topic?name=wide&tab=search&in=key&match=is&text=key-6000")
	b.shows("Done: 1 match in 6,501 records", "<n 6000>")
}

func TestHostileRecordsAndSchemasInBrowser(t *testing.T) {
	s := startSite(t)
	s.admin("", "topic create hostile --config max.message.bytes=16000000")
	s.writer("hostile", kgo.ProducerBatchMaxBytes(16_000_000)).write(
		&kgo.Record{Value: []byte(`["` + strings.Repeat(`\n`, 4_000_000) + `", "escapes"]`)},
		&kgo.Record{Value: []byte(strings.Repeat("[", 30) + strings.Repeat("0, ", 500_000) + `"nested"` + strings.Repeat("]", 30))},
		&kgo.Record{Value: []byte(strings.Repeat("\x1b[31m"+strings.Repeat("\u200b ", 500), 1000) + "marks")},
		&kgo.Record{Value: []byte("headers"), Headers: make([]kgo.RecordHeader, 50_000)},
	)
	b := s.browse("admin")
	for offset, text := range []string{`"escapes"`, `"nested"`, "marks", "headers"} {
		b.open(fmt.Sprint("record?topic=hostile&partition=0&offset=", offset))
		b.holds(`document.querySelector("#value pre").textContent.includes(` + quote(text) + `)`)
		b.holds(`document.querySelectorAll("main *").length < 20_000 && document.querySelector("main").textContent.length < 9e6`)
	}
	b.shows("The download has 49,000 more headers.")
	b.open("topic?name=hostile&tab=search&in=field&path=1&text=escapes")
	b.shows("Done: 1 match in 4 records")

	symbols := make([]string, 5000)
	for i := range symbols {
		symbols[i] = fmt.Sprintf(`"S%d"`, i)
	}
	for _, n := range []int{4999, 5000} {
		s.admin(`{"type": "enum", "name": "E", "doc": `+quote(markup)+`, "symbols": [`+strings.Join(symbols[:n], ",")+`]}`, "schema register long - --type avro")
	}
	b.open("schema?name=long&version=2&against=1")
	b.shows("1 line added", "S4999", "lines not shown")
	b.open("schema?name=long")
	b.shows("img src=x")
}
