// Lets the scenarios call KafkaJS; support/kafka_app.py describes the operations.
"use strict";

const net = require("node:net");
const readline = require("node:readline");
const { CompressionTypes, Kafka } = require("kafkajs");

const decode = (text) => (text === null ? null : Buffer.from(text, "base64"));
const encode = (bytes) => (bytes === null ? null : bytes.toString("base64"));
const clientFor = (request) => new Kafka({ brokers: [request.broker] });

function toMessage({ key, value, headers, time, partition }) {
  const named = {};
  for (const [name, content] of headers) {
    (named[name] ??= []).push(decode(content));
  }
  return {
    key: decode(key),
    value: decode(value),
    headers: named,
    timestamp: time ?? undefined,
    partition: partition ?? undefined,
  };
}

function toRecord({ partition, message }) {
  return {
    key: encode(message.key),
    value: encode(message.value),
    headers: Object.entries(message.headers).flatMap(([name, contents]) =>
      [contents].flat().map((content) => [name, encode(content)]),
    ),
    time: Number(message.timestamp),
    partition,
    offset: Number(message.offset),
  };
}

const operations = {
  // It tells only where each partition's batch begins.
  async produce(members, request) {
    const producer = clientFor(request).producer();
    await producer.connect();
    try {
      const batches = await producer.send({
        topic: request.topic,
        compression: request.codec === "gzip" ? CompressionTypes.GZIP : undefined,
        messages: request.records.map(toMessage),
      });
      return batches.map((batch) => [batch.partition, Number(batch.baseOffset)]);
    } finally {
      await producer.disconnect();
    }
  },

  async consumer(members, request) {
    const consumer = clientFor(request).consumer({ groupId: request.group });
    const member = { consumer, events: [], held: [] };
    members.set(request.name, member);
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
      const assigned = payload.memberAssignment[request.topic] ?? [];
      member.events.push({ revoked: member.held }, { assigned });
      member.held = assigned;
    });
    consumer.on(consumer.events.CRASH, ({ payload }) => {
      member.error = payload.restart ? undefined : payload.error;
    });
    await consumer.connect();
    await consumer.subscribe({ topics: [request.topic], fromBeginning: true });
    const eachMessage = async (delivery) => member.events.push({ record: toRecord(delivery) });
    consumer.run({ eachMessage }).catch((error) => (member.error = error));
  },

  async take(members, { name }) {
    const { events, error } = members.get(name);
    if (error) {
      throw error;
    }
    return events.splice(0);
  },

  async close(members, { name }) {
    await members.get(name).consumer.disconnect();
    members.delete(name);
  },
};

async function serve(socket) {
  const members = new Map();
  socket.on("error", console.error);
  for await (const line of readline.createInterface({ input: socket })) {
    const request = JSON.parse(line);
    const reply = await operations[request.op](members, request).then(
      (result) => ({ result: result ?? null }),
      (error) => ({ error: String(error) }),
    );
    socket.write(JSON.stringify(reply) + "\n");
  }
  await Promise.allSettled([...members.values()].map(({ consumer }) => consumer.disconnect()));
}

const server = net.createServer((socket) => serve(socket).catch(console.error));
server.listen(0, process.argv[2], () => console.log(`Listening on port ${server.address().port}.`));
