// KafkaJS through Weir.
//
//   client.js produce TOPIC         sends each line of its input
//   client.js consume TOPIC GROUP   prints each record's partition, offset and value
'use strict'

const { readFileSync } = require('node:fs')
const { text } = require('node:stream/consumers')
const { Kafka, Partitioners, logLevel } = require('kafkajs')

const { WEIR_BOOTSTRAP, WEIR_CA, WEIR_USER, WEIR_PASSWORD } = process.env

// These settings are all that Weir asks of a client.
const login = WEIR_USER && {
  ssl: { ca: readFileSync(WEIR_CA) },
  sasl: { mechanism: 'scram-sha-256', username: WEIR_USER, password: WEIR_PASSWORD },
}
const kafka = new Kafka({ brokers: WEIR_BOOTSTRAP.split(','), logLevel: logLevel.ERROR, ...login })

async function produce(topic) {
  const lines = (await text(process.stdin)).split('\n').filter(Boolean)
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner })
  await producer.connect()
  await producer.send({ topic, messages: lines.map((value) => ({ value })) })
  await producer.disconnect()
}

async function consume(topic, groupId) {
  const consumer = kafka.consumer({ groupId, readUncommitted: false, maxWaitTimeInMs: 500 })
  process.once('SIGTERM', () => consumer.disconnect())
  await consumer.connect()
  await consumer.subscribe({ topics: [topic], fromBeginning: true })
  await consumer.run({
    eachMessage: async ({ partition, message }) => console.log(`${partition} ${message.offset} ${message.value}`),
  })
}

const [command, topic, group] = process.argv.slice(2)
if (command === 'produce' && topic) {
  produce(topic)
} else if (command === 'consume' && group) {
  consume(topic, group)
} else {
  console.error('usage: client.js produce TOPIC | consume TOPIC GROUP')
  process.exitCode = 2
}
