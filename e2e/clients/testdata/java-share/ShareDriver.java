import java.time.Duration;
import java.util.*;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.serialization.*;
import sun.misc.Signal;

/** The commands of the driver that need a share consumer, which older releases lack. */
public class ShareDriver {
  public static void main(String[] args) {
    var explicit = switch (args[0]) {
      case "work" -> false;
      case "judge" -> true;
      default -> throw new IllegalArgumentException(args[0]);
    };
    var stop = new AtomicBoolean();
    Signal.handle(new Signal("TERM"), signal -> stop.set(true));
    var settings = Driver.settings(Map.of("group.id", args[2], "share.acknowledgement.mode", explicit ? "explicit" : "implicit"));
    if (explicit) {
      settings.putAll(Map.of("share.acquire.mode", "record_limit", "max.poll.records", "2"));
    }
    var renewed = new HashSet<String>();
    try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(args[1]));
      while (!stop.get()) {
        var records = consumer.poll(Duration.ofMillis(200));
        for (var record : records) {
          // After a renewal, the next poll returns the record again.
          if (explicit && record.key().equals("slow") && renewed.add(record.partition() + " " + record.offset())) {
            consumer.acknowledge(record, AcknowledgeType.RENEW);
            continue;
          }
          System.out.print(record.deliveryCount().orElseThrow() + " ");
          Driver.show(record);
          if (explicit) {
            consumer.acknowledge(record, verdict(record));
          }
        }
        if (explicit && !records.isEmpty()) {
          consumer.commitSync().values().forEach(error -> error.ifPresent(e -> { throw e; }));
        }
      }
    }
  }

  static AcknowledgeType verdict(ConsumerRecord<String, String> record) {
    return switch (record.key()) {
      case "bad" -> AcknowledgeType.REJECT;
      case "poison" -> AcknowledgeType.RELEASE;
      case "flaky" -> record.deliveryCount().orElseThrow() == 1 ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT;
      default -> AcknowledgeType.ACCEPT;
    };
  }
}
