// Writes to a topic of nine partitions while a group reads it. KafkaJS may send a
// batch again after an error, so repeats pass, but gaps and reordering do not.
const assert = require("node:assert");
const { setTimeout: sleep } = require("node:timers/promises");
const { Kafka, Partitioners, logLevel } = require("kafkajs");

const [server, topic] = process.argv.slice(2);
const partitions = 9, rounds = 60, each = 90;

async function main() {
  const kafka = new Kafka({ brokers: [server], logLevel: logLevel.NOTHING, retry: { retries: 20, initialRetryTime: 50, maxRetryTime: 1000 } });
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  const consumer = kafka.consumer({ groupId: topic, maxWaitTimeInMs: 1000 });
  const admin = kafka.admin();
  await Promise.all([producer.connect(), consumer.connect(), admin.connect()]);

  const next = Array(partitions).fill(0);
  let count = 0, skipped;
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ partition, message }) => {
      const value = Number(message.value);
      if (value > next[partition]) skipped ??= `partition ${partition} went from ${next[partition]} to ${value}`;
      if (value === next[partition]) {
        next[partition]++;
        count++;
      }
    },
  });
  for (let round = 0; round < rounds; round++) {
    const numbers = Array.from({ length: each }, (_, i) => round * each + i);
    await producer.send({ topic, messages: numbers.map((n) => ({ partition: n % partitions, value: String(Math.floor(n / partitions)) })) });
    await sleep(150);
  }
  while (count < rounds * each && !skipped) await sleep(50);
  assert.equal(skipped, undefined);
  await Promise.all([producer.disconnect(), consumer.disconnect()]);

  const { brokers } = await admin.describeCluster();
  assert.deepEqual(brokers.map((b) => `${b.host}:${b.port}`), [server]);
  assert(await admin.createTopics({ topics: [{ topic: `${topic}-more`, numPartitions: 2, replicationFactor: 3 }] }));
  await admin.deleteTopics({ topics: [`${topic}-more`] });
  assert((await admin.listGroups()).groups.some((g) => g.groupId === topic));
  const [committed] = await admin.fetchOffsets({ groupId: topic, topics: [topic] });
  assert(committed.partitions.every((p) => Number(p.offset) >= (rounds * each) / partitions));
  await admin.disconnect();
  console.log("ok");
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
