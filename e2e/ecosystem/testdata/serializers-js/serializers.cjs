// Round-trips records with one of Confluent's JavaScript serializers. KafkaJS carries
// them, since Confluent's own client needs a native library that npm does not hold.
//
// Usage: serializers.cjs BOOTSTRAP REGISTRY_URL TOPIC avro|json|protobuf payload|header

const assert = require("node:assert/strict");
const { create, createFileRegistry, createMutableRegistry, fromJson, toJson } = require("@bufbuild/protobuf");
const { FileDescriptorSetSchema } = require("@bufbuild/protobuf/wkt");
const confluent = require("@confluentinc/schemaregistry");
const { Kafka, logLevel } = require("kafkajs");

const [bootstrap, url, topic, language, idPlace] = process.argv.slice(2);
const { VALUE } = confluent.SerdeType;
const user = { name: "Zoë", address: { city: "Oslo" } };

// A client with an empty cache, so that each use reaches the server.
const registry = () => new confluent.SchemaRegistryClient({ baseURLs: [url] });

// The serializer derives a schema from the value.
const derived = (Serializer, Deserializer) => ({
  write: (config, headers) => new Serializer(registry(), VALUE, config).serialize(topic, user, headers),
  read: async ({ value, headers }) => {
    const received = await new Deserializer(registry(), VALUE, {}).deserialize(topic, value, headers);
    return JSON.parse(JSON.stringify(received));
  },
});

// The user is the second message of a file that imports another.
function protobuf() {
  const text = (name, number) => ({ name, jsonName: name, number, label: "LABEL_OPTIONAL", type: "TYPE_STRING" });
  const address = { ...text("address", 2), type: "TYPE_MESSAGE", typeName: ".shop.Address" };
  const file = [
    { name: "js/address.proto", messageType: [{ name: "Address", field: [text("city", 1)] }] },
    {
      name: "js/user.proto",
      dependency: ["js/address.proto"],
      messageType: [{ name: "Unused" }, { name: "User", field: [text("name", 1), address] }],
    },
  ].map((content) => ({ syntax: "proto3", package: "shop", ...content }));
  const User = createFileRegistry(fromJson(FileDescriptorSetSchema, { file })).getMessage("shop.User");
  return {
    write: (config, headers) => {
      const serializer = new confluent.ProtobufSerializer(registry(), VALUE, { ...config, registry: createMutableRegistry(User) });
      return serializer.serialize(topic, create(User, user), headers);
    },
    read: async ({ value, headers }) =>
      toJson(User, await new confluent.ProtobufDeserializer(registry(), VALUE, {}).deserialize(topic, value, headers)),
  };
}

async function consume(kafka, count) {
  const consumer = kafka.consumer({ groupId: topic, maxWaitTimeInMs: 100 });
  await consumer.subscribe({ topic, fromBeginning: true });
  const messages = [];
  await new Promise((resolve, reject) => {
    const eachMessage = async ({ message }) => {
      messages.push(message);
      if (messages.length === count) resolve();
    };
    consumer.run({ eachMessage }).catch(reject);
  });
  await consumer.disconnect();
  return messages;
}

async function main() {
  const { write, read } = {
    avro: derived(confluent.AvroSerializer, confluent.AvroDeserializer),
    json: derived(confluent.JsonSerializer, confluent.JsonDeserializer),
    protobuf: protobuf(),
  }[language];
  const schemaIdSerializer = idPlace === "header" ? confluent.HeaderSchemaIdSerializer : confluent.PrefixSchemaIdSerializer;
  const configs = [{ autoRegisterSchemas: true }, { autoRegisterSchemas: false }, { useLatestVersion: true }];

  const kafka = new Kafka({ brokers: [bootstrap], logLevel: logLevel.ERROR });
  const producer = kafka.producer();
  await producer.connect();
  for (const config of configs) {
    const headers = {};
    const value = await write({ ...config, schemaIdSerializer }, headers);
    await producer.send({ topic, messages: [{ value, headers }] });
  }
  await producer.disconnect();
  for (const message of await consume(kafka, configs.length)) {
    assert.deepEqual(await read(message), user);
  }
}

main();
