import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Usage: Produce TOPIC SETTING=VALUE...
 *
 * <p>Sends each input line, "KEY VALUE", as a record, and prints its outcome.
 */
public final class Produce {
  public static void main(String[] args) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    try (Producer<String, String> producer =
        new KafkaProducer<>(Settings.parse(args, 1), new StringSerializer(), new StringSerializer())) {
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        String[] fields = line.split(" ", 2);
        producer.send(
            new ProducerRecord<>(args[0], fields[0], fields[1]),
            (stored, failure) -> report(fields[1], stored, failure));
      }
    }
  }

  private static void report(String value, RecordMetadata stored, Exception failure) {
    if (failure == null) {
      System.out.println("acknowledged " + stored.partition() + " " + stored.offset() + " " + value);
    } else {
      System.out.println("failed " + value + " " + failure);
    }
  }
}
