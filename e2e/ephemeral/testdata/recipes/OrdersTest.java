import java.util.Map;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.*;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(Sluice.class)
class OrdersTest {
  @RepeatedTest(2)
  void onlyTheSeedComesFirst() throws Exception {
    var text = new StringSerializer();
    try (var producer = new KafkaProducer<>(Map.of("bootstrap.servers", Sluice.address), text, text)) {
      Assertions.assertEquals(1, producer.send(new ProducerRecord<>("orders", "second order")).get().offset());
    }
  }
}
