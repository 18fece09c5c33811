import java.net.URI;
import java.net.http.*;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Keeps a producer and a consumer alive across a reset, and prints what is read after it. */
public class Survivors {
  static Producer<String, String> producer;
  static Consumer<String, String> consumer;

  public static void main(String[] args) throws Exception {
    String address = args[0], url = args[1], mode = args[2];
    producer = new KafkaProducer<>(Map.of("bootstrap.servers", address), new StringSerializer(), new StringSerializer());
    Map<String, Object> config = Map.of("bootstrap.servers", address, "group.id", "billing", "auto.offset.reset", "earliest",
        "group.protocol", mode.equals("consumer") ? "consumer" : "classic");
    consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    if (mode.equals("assign")) {
      consumer.assign(List.of(new TopicPartition("orders", 0)));
    } else {
      consumer.subscribe(List.of("orders"));
    }
    roundTrip("a", "b");
    Thread.sleep(1000); // The consumer then has no fetch under way.
    var reset = HttpRequest.newBuilder(URI.create(url + "/api/reset")).POST(HttpRequest.BodyPublishers.noBody());
    HttpClient.newHttpClient().send(reset.build(), HttpResponse.BodyHandlers.discarding());
    System.out.println(String.join(" ", roundTrip("1", "2", "3", "4")));
    System.exit(0);
  }

  static List<String> roundTrip(String... values) throws Exception {
    for (String value : values) {
      producer.send(new ProducerRecord<>("orders", value)).get();
    }
    List<String> read = new ArrayList<>();
    while (!read.contains(values[values.length - 1])) {
      consumer.poll(Duration.ofMillis(100)).forEach(record -> read.add(record.value()));
    }
    return read;
  }
}
