// kafkajs.js ACTION BROKERS TOPIC [COUNT], with the actions of confluent.py.
const assert = require('node:assert/strict')
const readline = require('node:readline')
const { setTimeout: sleep } = require('node:timers/promises')
const { ConfigResourceTypes, Kafka, Partitioners, logLevel } = require('kafkajs')

const [action, brokers, topic, count] = process.argv.slice(2)
const kafka = new Kafka({
  brokers: brokers.split(','),
  logLevel: logLevel.WARN,
  // The default logger shares stdout with the values.
  logCreator: () => ({ log }) => console.error(JSON.stringify(log)),
})

async function produce() {
  // Each send goes to one partition. When KafkaJS retries a send that spans brokers, it
  // leaves out the partitions whose new leader has answered for others, and loses their records.
  let sends = 0
  const createPartitioner = () => ({ partitionMetadata }) => sends % partitionMetadata.length
  const producer = kafka.producer({ idempotent: true, createPartitioner })
  await producer.connect()
  const waiting = []
  let ended = false
  readline.createInterface({ input: process.stdin })
    .on('line', line => waiting.push({ key: line, value: line }))
    .on('close', () => { ended = true })
  while (!ended || waiting.length > 0) {
    await (waiting.length > 0 ? producer.send({ topic, messages: waiting.splice(0) }) : sleep(5))
    sends++
  }
  await producer.disconnect()
}

async function consume() {
  // It leaves only once its fetches are answered, and they wait for 5 s by default.
  const consumer = kafka.consumer({ groupId: topic, maxWaitTimeInMs: 500 })
  await consumer.subscribe({ topic, fromBeginning: true })
  let read = 0
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || reject(payload.error))
    consumer.run({
      eachMessage: async ({ message }) => {
        console.log(message.value.toString())
        if (++read === Number(count)) resolve()
      },
    }).catch(reject)
  })
  await consumer.disconnect()
}

async function until(condition) {
  while (!await condition()) await sleep(50)
}

async function admin() {
  const client = kafka.admin()
  await client.connect()
  const resource = { type: ConfigResourceTypes.TOPIC, name: topic }
  const config = async name => {
    const { resources } = await client.describeConfigs({ resources: [{ ...resource, configNames: [name] }] })
    return resources[0].configEntries[0].configValue
  }
  assert.equal((await client.describeCluster()).brokers.length, 3)
  assert.ok(await client.createTopics({ topics: [{ topic, numPartitions: 2, replicationFactor: 3 }] }))
  await client.createPartitions({ topicPartitions: [{ topic, count: 3 }] })
  await client.alterConfigs({ resources: [{ ...resource, configEntries: [{ name: 'retention.ms', value: '3600000' }] }] })
  await until(async () => await config('retention.ms') === '3600000')
  await until(async () => (await client.fetchTopicMetadata({ topics: [topic] })).topics[0].partitions.length === 3)

  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner })
  await producer.connect()
  await producer.send({ topic, messages: Array(10).fill({ value: 'value', partition: 0 }) })
  await producer.disconnect()
  await client.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '4' }] })
  const { low, high } = (await client.fetchTopicOffsets(topic)).find(p => p.partition === 0)
  assert.deepEqual([low, high], ['4', '10'])

  await client.deleteTopics({ topics: [topic] })
  await until(async () => !(await client.listTopics()).includes(topic))
  await client.disconnect()
}

({ produce, consume, admin })[action]().catch(error => {
  console.error(error)
  process.exit(1)
})
