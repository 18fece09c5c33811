import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.avro.AvroRuntimeException;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;

/** Reads a JSON list of pairs of schemas, and writes what Apache Avro makes of each schema. */
public class Judge {
  static final ObjectMapper JSON = new ObjectMapper();
  static final Random RANDOM = new Random(1);

  /** Prints values as JSON, a fixed like bytes instead of as a list of numbers. */
  static final GenericData PRINTER = new GenericData() {
    @Override
    protected void toString(Object value, StringBuilder text, IdentityHashMap<Object, Object> seen) {
      super.toString(value instanceof GenericData.Fixed fixed ? ByteBuffer.wrap(fixed.bytes()) : value, text, seen);
    }
  };

  public static void main(String[] args) throws IOException {
    ArrayNode pairs = JSON.createArrayNode();
    for (JsonNode sources : JSON.readTree(System.in)) {
      ArrayNode pair = pairs.addArray();
      ObjectNode first = pair.addObject();
      ObjectNode second = pair.addObject();
      Schema a = describe(sources.get(0), first);
      Schema b = describe(sources.get(1), second);
      if (a != null && b != null) {
        first.put("readsOther", reads(a, b));
        second.put("readsOther", reads(b, a));
      }
    }
    JSON.writeValue(System.out, pairs);
  }

  /** Fills in the findings on one schema, and returns it if it is valid. */
  @SuppressWarnings("deprecation") // Only the deprecated toString leaves references as names.
  static Schema describe(JsonNode source, ObjectNode findings) throws IOException {
    Schema.Parser parser = new Schema.Parser();
    List<Schema> references = List.of(parser.parse(source.get("reference").asText()));
    Schema schema;
    try {
      schema = parser.parse(source.get("text").asText());
    } catch (RuntimeException e) {
      findings.put("refusal", e.toString());
      return null;
    }
    findings.put("canonical", schema.toString(references, false));
    findings.put("resolved", schema.toString());
    Object value = sample(schema, 0);
    ByteArrayOutputStream payload = new ByteArrayOutputStream();
    new GenericDatumWriter<>(schema).write(value, EncoderFactory.get().directBinaryEncoder(payload, null));
    findings.put("payload", payload.toByteArray());
    findings.put("decoded", PRINTER.toString(value));
    return schema;
  }

  static boolean reads(Schema reader, Schema writer) {
    try {
      return SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getType()
          == SchemaCompatibility.SchemaCompatibilityType.COMPATIBLE;
    } catch (AvroRuntimeException e) { // A field matches two of the writer's.
      return false;
    }
  }

  /** Returns a value of a type. Recursive types end because deep arrays and maps are empty. */
  static Object sample(Schema type, int depth) {
    boolean empty = depth > 4 || RANDOM.nextInt(4) == 0;
    return switch (type.getType()) {
      case NULL -> null;
      case BOOLEAN -> RANDOM.nextBoolean();
      case INT -> RANDOM.nextInt();
      case LONG -> RANDOM.nextLong();
      case FLOAT -> RANDOM.nextInt(1000) / 8f;
      case DOUBLE -> RANDOM.nextInt(1000) / 8d;
      case STRING -> "text " + RANDOM.nextInt(100);
      case BYTES -> ByteBuffer.wrap(new byte[] {'a', (byte) RANDOM.nextInt()});
      case FIXED -> new GenericData.Fixed(type, new byte[type.getFixedSize()]);
      case ENUM -> new GenericData.EnumSymbol(type, pick(type.getEnumSymbols()));
      case ARRAY -> empty ? List.of() : Collections.singletonList(sample(type.getElementType(), depth + 1));
      case MAP -> empty ? Map.of() : Collections.singletonMap("key", sample(type.getValueType(), depth + 1));
      case UNION -> sample(pick(type.getTypes()), depth);
      case RECORD -> {
        GenericData.Record record = new GenericData.Record(type);
        for (Schema.Field field : type.getFields()) {
          record.put(field.pos(), sample(field.schema(), depth + 1));
        }
        yield record;
      }
    };
  }

  static <T> T pick(List<T> options) {
    return options.get(RANDOM.nextInt(options.size()));
  }
}
