import assert from "node:assert";
import { createRequire } from "node:module";
import { test } from "node:test";
import { address } from "./sluice.mjs";

const { Kafka } = createRequire(import.meta.url)("kafkajs"); // Unlike an import, this looks in NODE_PATH.

for (const value of ["second order", "another second order"]) {
  test(`only the seed comes before the ${value}`, async () => {
    const producer = new Kafka({ brokers: [address] }).producer();
    await producer.connect();
    const [written] = await producer.send({ topic: "orders", messages: [{ value }] });
    await producer.disconnect();
    assert.equal(written.baseOffset, "1");
  });
}
