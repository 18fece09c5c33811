import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.StateRestoreListener;

/** Joins each order to its customer's region, and counts by region. Takes an address and a state directory. */
public class OrdersByRegion {
  public static void main(String[] args) {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", args[0]);
    settings.put("state.dir", args[1]);
    settings.put("application.id", "regions");
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    // Every count is emitted, so that one lost or repeated can be seen.
    settings.put("statestore.cache.max.bytes", 0);
    // A killed instance leaves the group after this long.
    settings.put("session.timeout.ms", 10000);

    StreamsBuilder builder = new StreamsBuilder();
    KTable<String, String> customers = builder.table("customers", Materialized.as("customers"));
    builder.<String, String>stream("orders")
        .join(customers, (order, region) -> region)
        .groupBy((customer, region) -> region)
        .count(Materialized.as("counts"))
        .toStream()
        .mapValues(count -> count.toString())
        .to("totals");

    KafkaStreams streams = new KafkaStreams(builder.build(), settings);
    streams.setGlobalStateRestoreListener(new StateRestoreListener() {
      public void onRestoreStart(TopicPartition partition, String store, long start, long end) {}

      public void onBatchRestored(TopicPartition partition, String store, long end, long records) {}

      public void onRestoreEnd(TopicPartition partition, String store, long records) {
        System.out.println("restored " + records + " records of " + store);
      }
    });
    streams.start();
  }
}
