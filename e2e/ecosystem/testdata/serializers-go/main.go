// Command serializers round-trips records with one of confluent-kafka-go's serializers.
//
// Usage: serializers BOOTSTRAP REGISTRY_URL TOPIC avro|json|protobuf payload|header
package main

import (
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/jsonschema"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/protobuf"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/test"
)

// User and Address are what the Avro and JSON serializers derive schemas from.
type (
	User struct {
		Name    string  `json:"name"`
		Address Address `json:"address"`
	}
	Address struct {
		City string `json:"city"`
	}
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

type run struct{ bootstrap, url, topic, language, idPlace string }

// registry has an empty cache, so that each use reaches the server.
func (r run) registry() schemaregistry.Client {
	return must(schemaregistry.NewClient(schemaregistry.NewConfig(r.url)))
}

func (r run) serializer(config serde.SerializerConfig) serde.Serializer {
	writeID := serde.PrefixSchemaIDSerializer
	if r.idPlace == "header" {
		writeID = serde.HeaderSchemaIDSerializer
	}
	switch r.language {
	case "avro":
		s := must(avrov2.NewSerializer(r.registry(), serde.ValueSerde, &avrov2.SerializerConfig{SerializerConfig: config}))
		s.SchemaIDSerializer = writeID
		return s
	case "json":
		s := must(jsonschema.NewSerializer(r.registry(), serde.ValueSerde, &jsonschema.SerializerConfig{SerializerConfig: config, EnableValidation: true}))
		s.SchemaIDSerializer = writeID
		return s
	}
	s := must(protobuf.NewSerializer(r.registry(), serde.ValueSerde, &protobuf.SerializerConfig{SerializerConfig: config}))
	s.SchemaIDSerializer = writeID
	return s
}

func (r run) deserializer() serde.Deserializer {
	switch r.language {
	case "avro":
		return must(avrov2.NewDeserializer(r.registry(), serde.ValueSerde, avrov2.NewDeserializerConfig()))
	case "json":
		return must(jsonschema.NewDeserializer(r.registry(), serde.ValueSerde, jsonschema.NewDeserializerConfig()))
	}
	return must(protobuf.NewDeserializer(r.registry(), serde.ValueSerde, protobuf.NewDeserializerConfig()))
}

// values returns one to send, and an empty one of its type. The Protobuf message imports another file.
func (r run) values() (full, empty any) {
	if r.language == "protobuf" {
		return &test.DependencyMessage{IsActive: true, TestMesssage: &test.TestMessage{TestString: "Oslo"}}, &test.DependencyMessage{}
	}
	return &User{"Zoë", Address{"Oslo"}}, &User{}
}

func main() {
	r := run{os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]}
	configs := []serde.SerializerConfig{
		{UseSchemaID: -1, AutoRegisterSchemas: true},
		{UseSchemaID: -1},
		{UseSchemaID: -1, UseLatestVersion: true},
	}
	sent, _ := r.values()
	producer := must(kafka.NewProducer(&kafka.ConfigMap{"bootstrap.servers": r.bootstrap}))
	defer producer.Close()
	for _, config := range configs {
		headers, value, err := r.serializer(config).SerializeWithHeaders(r.topic, sent)
		message := &kafka.Message{TopicPartition: kafka.TopicPartition{Topic: &r.topic}, Headers: headers, Value: must(value, err)}
		must(0, producer.Produce(message, nil))
		must(0, (<-producer.Events()).(*kafka.Message).TopicPartition.Error)
	}

	consumer := must(kafka.NewConsumer(&kafka.ConfigMap{"bootstrap.servers": r.bootstrap, "group.id": r.topic, "auto.offset.reset": "earliest"}))
	defer consumer.Close()
	must(0, consumer.Subscribe(r.topic, nil))
	for range configs {
		message := must(consumer.ReadMessage(90 * time.Second))
		_, received := r.values()
		must(0, r.deserializer().DeserializeWithHeadersInto(r.topic, message.Headers, message.Value, received))
		if got, want := must(json.Marshal(received)), must(json.Marshal(sent)); string(got) != string(want) {
			log.Panicf("sent %s, and received %s", want, got)
		}
	}
}
