// Keeps a producer and a consumer alive across a reset, and prints what is read after it.
const { setTimeout: sleep } = require("node:timers/promises");
const { Kafka, logLevel } = require("kafkajs");

async function main(address, url) {
  const kafka = new Kafka({ brokers: [address], logLevel: logLevel.NOTHING });
  const producer = kafka.producer();
  const consumer = kafka.consumer({ groupId: "billing" });
  let read = [];
  async function roundTrip(...values) {
    read = [];
    await producer.send({ topic: "orders", messages: values.map((value) => ({ value })) });
    while (!read.join().endsWith(values.join())) await sleep(20);
  }
  await producer.connect();
  await consumer.subscribe({ topic: "orders", fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => read.push(message.value.toString()) });
  await roundTrip("a", "b");
  await sleep(1000);
  await fetch(`${url}/api/reset`, { method: "POST" });
  await roundTrip("1", "2", "3", "4");
  // Until it joins again it may read on from its old position, so some can come twice.
  console.log(read.slice(-4).join(" "));
  process.exit(0);
}

main(...process.argv.slice(2));
