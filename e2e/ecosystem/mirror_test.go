//go:build interop

package ecosystem

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

func TestMirrorMakerBringsTopicsGroupsAndSchemasIn(t *testing.T) {
	const (
		partitions, each, trimmed = 2, 50, 10
		schema                    = `{"type":"record","name":"Order","fields":[{"name":"n","type":"int"}]}`
	)
	classpath, ctx := jars(t, "mirror"), t.Context()
	// A second Sluice stands for the registry beside Kafka.
	s, oldRegistry := harness.Start(t, harness.Options{}), harness.Start(t, harness.Options{})
	old := must(sr.NewClient(sr.URLs(oldRegistry.HTTPAddr)))
	for _, subject := range []string{"gone", "orders-value"} {
		must(old.CreateSchema(ctx, subject, sr.Schema{Schema: `{"type":"fixed","size":1,"name":"` + subject[:4] + `"}`}))
		must(old.DeleteSubject(ctx, subject, sr.SoftDelete))
	}
	must(old.DeleteSubject(ctx, "gone", sr.HardDelete))
	registered := must(old.CreateSchema(ctx, "orders-value", sr.Schema{Schema: schema}))

	kafka := oracle.Start(t, oracle.Options{})
	source := must(kgo.NewClient(kgo.SeedBrokers(kafka.Addrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner())))
	defer source.Close()
	admin := kadm.NewClient(source)
	must(admin.CreateTopic(ctx, partitions, 1, map[string]*string{"retention.ms": new("86400000")}, "orders"))
	var header sr.ConfluentHeader
	var trim, position kadm.Offsets
	for p := range int32(partitions) {
		var records []*kgo.Record
		for n := range each {
			value := must(avro.MustParse(schema).AppendEncode(must(header.AppendEncode(nil, registered.ID, nil)), map[string]any{"n": n}))
			records = append(records, &kgo.Record{Topic: "orders", Partition: p, Value: value, Headers: []kgo.RecordHeader{{Key: "via", Value: []byte("kafka")}}})
		}
		must(source.ProduceSync(ctx, records...).First())
		trim.AddOffset("orders", p, trimmed, -1)
		position.AddOffset("orders", p, each, -1)
	}
	// Trimming makes the two sides' offsets differ, so the group's must be translated.
	must(admin.DeleteRecords(ctx, trim))
	if err := admin.CommitAllOffsets(ctx, "billing", position); err != nil {
		t.Fatal(err)
	}

	output(t, s.Command(t, nil, "schema", "import", "--from", "http://"+oldRegistry.HTTPAddr))
	settings := tempFile(t, strings.NewReplacer("KAFKA", kafka.Bootstrap(), "SLUICE", s.Addr).Replace(testdata("mirror.properties")))
	mirror := start(t, java(classpath, "org.apache.kafka.connect.mirror.MirrorMaker", settings))
	target := kadm.NewClient(s.Kafka(t))
	mirror.await("the records", func() bool {
		ends, _ := target.ListEndOffsets(ctx, "orders")
		return ends["orders"][0].Offset == each-trimmed && ends["orders"][1].Offset == each-trimmed
	})
	mirror.await("the group's offsets", func() bool {
		offsets, _ := target.FetchOffsets(ctx, "billing")
		return offsets["orders"][0].At == each-trimmed && offsets["orders"][1].At == each-trimmed
	})
	mirror.stop()

	registry := must(sr.NewClient(sr.URLs(s.HTTPAddr)))
	if got := must(registry.SchemaByVersion(ctx, "orders-value", -1)); got.ID != 3 || got.Version != 2 {
		t.Errorf("the schema became %+v", got)
	}
	for _, r := range harness.Poll(t, s.Kafka(t, kgo.ConsumeTopics("orders")), partitions*(each-trimmed)) {
		id, payload, err := header.DecodeID(r.Value)
		var order struct {
			N int64 `avro:"n"`
		}
		must(avro.MustParse(must(registry.SchemaTextByID(ctx, must(id, err)))).Decode(payload, &order))
		if order.N != r.Offset+trimmed || fmt.Sprintf("%s", r.Headers) != "[{via kafka}]" {
			t.Fatalf("offset %d of partition %d has record %d, with the headers %s", r.Offset, r.Partition, order.N, r.Headers)
		}
	}
	resumed := s.Kafka(t, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
	must(resumed.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("after the move")}).First())
	if got := harness.Poll(t, resumed, 1); len(got) != 1 || string(got[0].Value) != "after the move" {
		t.Errorf("the group resumed with %d records, from offset %d", len(got), got[0].Offset)
	}
	for _, config := range must(target.DescribeTopicConfigs(ctx, "orders"))[0].Configs {
		if config.Key == "retention.ms" && config.MaybeValue() != "86400000" {
			t.Errorf("retention.ms is %s", config.MaybeValue())
		}
	}
}
