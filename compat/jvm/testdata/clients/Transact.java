import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InvalidProducerEpochException;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Usage: Transact SETTING=VALUE...
 *
 * <p>Takes the commands of the Go package txnscript, one a line.
 */
public final class Transact {
  private static final Duration POLL = Duration.ofMillis(100);

  private final Properties common;
  private final Map<String, Producer<String, String>> producers = new HashMap<>();
  private final Map<String, Consumer<String, String>> consumers = new HashMap<>();

  private Transact(Properties common) {
    this.common = common;
  }

  public static void main(String[] args) throws IOException {
    Transact client = new Transact(Settings.parse(args, 0));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      List<String> words = List.of(line.split(" "));
      try {
        List<String> values = client.run(words.get(0), words.get(1), words.subList(2, words.size()));
        System.out.println(("ok " + String.join(" ", values)).trim());
      } catch (ExecutionException | InterruptedException | RuntimeException failure) {
        failure.printStackTrace();
        System.out.println(fenced(failure) ? "fenced" : "failed " + failure);
      }
    }
  }

  private static boolean fenced(Throwable failure) {
    return failure instanceof ProducerFencedException
        || failure instanceof InvalidProducerEpochException
        || failure != null && fenced(failure.getCause());
  }

  private List<String> run(String verb, String name, List<String> args) throws ExecutionException, InterruptedException {
    switch (verb) {
      case "open" -> open(name, args);
      case "begin" -> producers.get(name).beginTransaction();
      case "send" -> send(name, args.get(0), args.subList(1, args.size()));
      case "commit" -> producers.get(name).commitTransaction();
      case "abort" -> abort(name);
      case "copy" -> {
        return copy(name, args.get(0), Integer.parseInt(args.get(1)));
      }
      case "read" -> {
        return read(name, args.get(0));
      }
      default -> throw new IllegalArgumentException("no command " + verb);
    }
    return List.of();
  }

  private Properties with(Map<String, String> own) {
    Properties settings = new Properties();
    settings.putAll(common);
    settings.putAll(own);
    return settings;
  }

  private Consumer<String, String> consumer(Map<String, String> own) {
    Properties settings = with(own);
    settings.put("auto.offset.reset", "earliest");
    settings.put("enable.auto.commit", "false");
    return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
  }

  private void open(String name, List<String> args) {
    if (producers.containsKey(name)) {
      producers.get(name).close();
    }
    Properties settings = with(Map.of("transactional.id", args.get(0)));
    producers.put(name, new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer()));
    producers.get(name).initTransactions();
    if (args.size() > 1) {
      consumers.put(name, consumer(Map.of("group.id", args.get(1), "isolation.level", "read_committed")));
      consumers.get(name).subscribe(List.of(args.get(2)));
    }
  }

  private void send(String name, String topic, List<String> values) throws ExecutionException, InterruptedException {
    List<Future<RecordMetadata>> sent = new ArrayList<>();
    for (String value : values) {
      sent.add(producers.get(name).send(new ProducerRecord<>(topic, sent.size(), null, value)));
    }
    await(sent);
  }

  private static void await(List<Future<RecordMetadata>> sent) throws ExecutionException, InterruptedException {
    for (Future<RecordMetadata> record : sent) {
      record.get();
    }
  }

  private List<String> copy(String name, String topic, int count) throws ExecutionException, InterruptedException {
    List<String> values = new ArrayList<>();
    List<Future<RecordMetadata>> sent = new ArrayList<>();
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    while (values.size() < count) {
      for (ConsumerRecord<String, String> record : consumers.get(name).poll(POLL)) {
        values.add(record.value());
        sent.add(producers.get(name).send(new ProducerRecord<>(topic, record.partition(), null, record.value())));
        offsets.put(new TopicPartition(record.topic(), record.partition()), new OffsetAndMetadata(record.offset() + 1));
      }
    }
    await(sent);
    producers.get(name).sendOffsetsToTransaction(offsets, consumers.get(name).groupMetadata());
    return values;
  }

  private void abort(String name) {
    producers.get(name).abortTransaction();
    Consumer<String, String> consumer = consumers.get(name);
    if (consumer != null) {
      Map<TopicPartition, OffsetAndMetadata> committed = consumer.committed(consumer.assignment());
      for (TopicPartition partition : consumer.assignment()) {
        consumer.seek(partition, committed.get(partition) == null ? 0 : committed.get(partition).offset());
      }
    }
  }

  private List<String> read(String isolation, String topic) {
    List<String> values = new ArrayList<>();
    // A consumer waits for its last fetch before it closes.
    try (Consumer<String, String> reader = consumer(Map.of("isolation.level", isolation, "fetch.max.wait.ms", "20"))) {
      List<TopicPartition> partitions = new ArrayList<>();
      for (PartitionInfo partition : reader.partitionsFor(topic)) {
        partitions.add(new TopicPartition(topic, partition.partition()));
      }
      reader.assign(partitions);
      for (Map.Entry<TopicPartition, Long> end : reader.endOffsets(partitions).entrySet()) {
        while (reader.position(end.getKey()) < end.getValue()) {
          reader.poll(POLL).forEach(record -> values.add(record.value()));
        }
      }
    }
    return values;
  }
}
