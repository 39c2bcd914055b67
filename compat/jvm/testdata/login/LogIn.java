import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * LogIn TOPIC TOKEN_URL. Each line of the input is a client's settings, between tabs. The client
 * produces a record and reads it back, and the outcome is printed. With "renew", it first produces
 * until a connection has logged in again.
 */
public final class LogIn {
  public static void main(String[] args) throws Exception {
    System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", args[1]);
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      Properties settings = new Properties();
      settings.load(new StringReader(line.replace('\t', '\n')));
      try {
        read(settings, produce(settings, args[0], settings.remove("renew") != null));
        System.out.println("outcome ok");
      } catch (ExecutionException e) {
        System.out.println("outcome " + e.getCause().getClass().getSimpleName());
      }
    }
  }

  private static RecordMetadata produce(Properties settings, String topic, boolean renew) throws Exception {
    KafkaProducer<String, String> producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    try {
      while (true) {
        boolean last = !renew || renewed(producer);
        RecordMetadata stored = producer.send(new ProducerRecord<>(topic, "value")).get();
        if (last) {
          return stored;
        }
        Thread.sleep(50);
      }
    } finally {
      producer.close(Duration.ZERO);
    }
  }

  private static boolean renewed(KafkaProducer<String, String> producer) {
    return producer.metrics().values().stream()
        .anyMatch(metric -> metric.metricName().name().equals("successful-reauthentication-total") && (Double) metric.metricValue() > 0);
  }

  private static void read(Properties settings, RecordMetadata stored) {
    try (KafkaConsumer<String, String> consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      TopicPartition partition = new TopicPartition(stored.topic(), stored.partition());
      consumer.assign(List.of(partition));
      consumer.seek(partition, stored.offset());
      if (!consumer.poll(Duration.ofMinutes(1)).iterator().next().value().equals("value")) {
        throw new IllegalStateException("read another value");
      }
    }
  }
}
