import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Writes to a topic of nine partitions, and checks what both kinds of group read. */
public class Clients {
    static final int PARTITIONS = 9, ROUNDS = 30, EACH = 180;

    static void expect(Object got, Object want, String what) {
        if (!got.equals(want)) throw new AssertionError(what + ": got " + got + ", want " + want);
    }

    public static void main(String[] args) throws Exception {
        String server = args[0], topic = args[1];
        Map<String, Object> plain = Map.of("bootstrap.servers", server, "batch.size", 200, "linger.ms", 0);
        Map<String, Object> transactional = new HashMap<>(plain);
        transactional.put("transactional.id", topic);
        try (var idempotent = new KafkaProducer<>(plain, new StringSerializer(), new StringSerializer());
             var producer = new KafkaProducer<>(transactional, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            for (int round = 0; round < ROUNDS; round++) {
                boolean inTransaction = round % 2 == 0;
                if (inTransaction) {
                    producer.beginTransaction();
                    producer.send(new ProducerRecord<>(topic, round % PARTITIONS, null, "aborted")).get();
                    producer.abortTransaction();
                    producer.beginTransaction();
                }
                var sent = new ArrayList<java.util.concurrent.Future<RecordMetadata>>();
                for (int i = round * EACH; i < (round + 1) * EACH; i++) {
                    sent.add((inTransaction ? producer : idempotent).send(new ProducerRecord<>(topic, i % PARTITIONS, null, "" + i / PARTITIONS)));
                }
                for (var future : sent) future.get();
                if (inTransaction) producer.commitTransaction();
                Thread.sleep(150);
            }
        }

        for (String protocol : List.of("classic", "consumer")) {
            Map<String, Object> config = Map.of("bootstrap.servers", server, "group.id", topic + protocol, "group.protocol", protocol,
                "auto.offset.reset", "earliest", "isolation.level", "read_committed", "max.partition.fetch.bytes", 1000, "enable.auto.commit", false);
            try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
                if (protocol.equals("consumer")) consumer.subscribe(new SubscriptionPattern(topic + "|__sluice_.*"));
                else consumer.subscribe(List.of(topic));
                int[] next = new int[PARTITIONS];
                for (int count = 0; count < ROUNDS * EACH; ) {
                    for (var record : consumer.poll(Duration.ofMillis(200))) {
                        expect(record.value(), "" + next[record.partition()]++, protocol + " at " + record);
                        count++;
                    }
                    Thread.sleep(50);
                }
                consumer.commitSync();
            }
        }

        try (var admin = Admin.create(Map.of("bootstrap.servers", server))) {
            var node = admin.describeCluster().nodes().get().stream().map(n -> n.host() + ":" + n.port()).toList();
            expect(node, List.of(server), "nodes");
            admin.createTopics(List.of(new NewTopic(topic + "-more", 2, (short) 3))).all().get();
            admin.createPartitions(Map.of(topic + "-more", NewPartitions.increaseTo(4))).all().get();
            expect(admin.describeTopics(List.of(topic + "-more")).allTopicNames().get().get(topic + "-more").partitions().size(), 4, "partitions");
            admin.deleteTopics(List.of(topic + "-more")).all().get();
            var groups = List.of(topic + "classic", topic + "consumer");
            expect(admin.listGroups().all().get().stream().map(GroupListing::groupId).toList().containsAll(groups), true, "listed groups");
            expect(admin.describeConsumerGroups(groups).all().get().size(), 2, "described groups");
            var first = new TopicPartition(topic, 0);
            long end = admin.listOffsets(Map.of(first, OffsetSpec.latest())).partitionResult(first).get().offset();
            expect(admin.listConsumerGroupOffsets(groups.get(0)).partitionsToOffsetAndMetadata().get().get(first).offset(), end, "position");
            expect(admin.describeTransactions(List.of(topic)).description(topic).get().state(), TransactionState.COMPLETE_COMMIT, "transaction");
        }
        System.out.println("ok");
    }
}
