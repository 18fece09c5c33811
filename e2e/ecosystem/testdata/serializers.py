"""Registers, evolves and round-trips with one of confluent-kafka's serializers.

Usage: serializers.py BOOTSTRAP REGISTRY_URL TOPIC avro|json|protobuf payload|header

Each language gives three versions of a user, whose address is in a schema of
its own: the first, one that adds an age, and one that changes the age's type.
"""

import json
import sys
from collections.abc import Callable

from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    SchemaRegistryError,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import (
    ProtobufDeserializer,
    ProtobufSerializer,
)
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    json_format,
    message_factory,
    text_format,
    timestamp_pb2,
)
from google.type import date_pb2

bootstrap, url, topic, language_name, id_place = sys.argv[1:]


def context(headers: list | None) -> SerializationContext:
    return SerializationContext(topic, MessageField.VALUE, headers)


def registry() -> SchemaRegistryClient:
    """A client with an empty cache, so that each use reaches the server."""
    return SchemaRegistryClient({"url": url})


def with_address(kind: str, address: dict, name: str, user: dict) -> Schema:
    registry().register_schema(f"{topic}-address", Schema(json.dumps(address), kind))
    return Schema(
        json.dumps(user), kind, [SchemaReference(name, f"{topic}-address", 1)]
    )


def avro(age: type | None, conf: dict) -> tuple[Callable, Callable]:
    address = {
        "type": "record",
        "name": "shop.Address",
        "fields": [{"name": "city", "type": "string"}],
    }
    fields = [
        {"name": "name", "type": "string"},
        {"name": "address", "type": "shop.Address"},
    ]
    fields += {
        None: [],
        int: [{"name": "age", "type": "int", "default": 0}],
        str: [{"name": "age", "type": "string"}],
    }[age]
    schema = with_address(
        "AVRO",
        address,
        "shop.Address",
        {"type": "record", "name": "shop.User", "fields": fields},
    )
    return AvroSerializer(registry(), schema, conf=conf), AvroDeserializer(registry())


def json_schema(age: type | None, conf: dict) -> tuple[Callable, Callable]:
    address = {"type": "object", "properties": {"city": {"type": "string"}}}
    properties = {"name": {"type": "string"}, "address": {"$ref": "address.json"}}
    if age:
        properties["age"] = {"type": {int: "integer", str: "string"}[age]}
    user = {
        "title": "User",
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
    }
    schema = with_address("JSON", address, "address.json", user)
    return JSONSerializer(schema, registry(), conf=conf), JSONDeserializer(
        None, schema_registry_client=registry()
    )


def protobuf(age: type | None, conf: dict) -> tuple[Callable, Callable]:
    def field(name: str, number: int, kind: str) -> str:
        return (
            f'field {{ name: "{name}" number: {number} label: LABEL_OPTIONAL {kind} }}'
        )

    def message(name: str) -> str:
        return f'type: TYPE_MESSAGE type_name: "{name}"'

    string = "type: TYPE_STRING"
    ages = {
        None: "",
        int: field("age", 5, "type: TYPE_INT32"),
        str: field("age", 5, string),
    }
    pool = descriptor_pool.DescriptorPool()
    for known in timestamp_pb2, date_pb2:
        pool.AddSerializedFile(known.DESCRIPTOR.serialized_pb)
    for text in (
        f'name: "shop/address.proto" message_type {{ name: "Address" {field("city", 1, string)} }}',
        f"""name: "shop/user.proto"
        dependency: ["shop/address.proto", "google/protobuf/timestamp.proto", "google/type/date.proto"]
        message_type {{ name: "Unused" }}
        message_type {{
            name: "User" {field("name", 1, string)} {field("address", 2, message(".shop.Address"))}
            {field("seen_at", 3, message(".google.protobuf.Timestamp"))} {field("born", 4, message(".google.type.Date"))} {ages[age]}
        }}""",
    ):
        file = text_format.Parse(
            'syntax: "proto3" package: "shop" ' + text,
            descriptor_pb2.FileDescriptorProto(),
        )
        pool.AddSerializedFile(file.SerializeToString())
    user = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.User"))
    write, read = (
        ProtobufSerializer(user, registry(), conf),
        ProtobufDeserializer(user, schema_registry_client=registry()),
    )
    return (
        lambda value, context: write(json_format.ParseDict(value, user()), context),
        lambda data, context: json_format.MessageToDict(read(data, context)),
    )


language = {"avro": avro, "json": json_schema, "protobuf": protobuf}[language_name]
write_id = {
    "payload": prefix_schema_id_serializer,
    "header": header_schema_id_serializer,
}[id_place]
first = {"name": "Zoë", "address": {"city": "Oslo"}}
sent = [
    (None, {}, first),
    (int, {}, {**first, "age": 30}),
    (None, {"auto.register.schemas": False}, first),
    (
        int,
        {"auto.register.schemas": False, "use.latest.version": True},
        {**first, "age": 31},
    ),
]
producer = Producer({"bootstrap.servers": bootstrap})
for age, conf, value in sent:
    write, _ = language(age, {**conf, "schema.id.serializer": write_id})
    headers = []
    data = write(value, context(headers))
    producer.produce(topic, data, headers=headers)
assert producer.flush(90) == 0

try:
    language(str, {})[0]({**first, "age": "thirty"}, context(None))
    sys.exit("an incompatible schema was accepted")
except SchemaRegistryError as refusal:
    assert refusal.error_code == 409 and "age" in refusal.error_message, refusal
assert registry().get_versions(f"{topic}-value") == [1, 2]

consumer = Consumer(
    {"bootstrap.servers": bootstrap, "group.id": topic, "auto.offset.reset": "earliest"}
)
consumer.subscribe([topic])
read = language(int, {})[1]
received = [
    read(record.value(), context(record.headers()))
    for record in consumer.consume(len(sent), 90)
]
consumer.close()
assert received == [value for _, _, value in sent], received
# The Protobuf serializer sends a descriptor, which other clients get as a .proto file.
latest = registry().get_latest_version(f"{topic}-value").schema.schema_str
age_field = {
    "avro": '"name":"age"',
    "json": '"age":{"type":"integer"}',
    "protobuf": "int32 age = 5;",
}
assert age_field[language_name] in latest, latest
