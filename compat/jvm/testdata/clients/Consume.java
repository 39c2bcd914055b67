import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Properties;
import java.util.function.BiConsumer;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Usage: Consume TOPIC SETTING=VALUE...
 *
 * <p>Reads in a group until its input ends. Prints each record, and each partition that it gains or
 * gives up.
 */
public final class Consume implements ConsumerRebalanceListener {
  public static void main(String[] args) {
    run(Settings.parse(args, 1), (consumer, listener) -> consumer.subscribe(List.of(args[0]), listener));
  }

  static void run(Properties settings, BiConsumer<Consumer<String, String>, ConsumerRebalanceListener> subscribe) {
    Thread input = new Thread(Consume::drainInput);
    input.setDaemon(true);
    input.start();
    try (Consumer<String, String> consumer =
        new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      subscribe.accept(consumer, new Consume());
      while (input.isAlive()) {
        for (ConsumerRecord<String, String> record : consumer.poll(Duration.ofMillis(100))) {
          System.out.println(
              "record " + record.topic() + " " + record.partition() + " " + record.offset() + " " + record.value());
        }
      }
    }
  }

  private static void drainInput() {
    try {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException e) {
      e.printStackTrace();
    }
  }

  @Override
  public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
    report("assigned", partitions);
  }

  @Override
  public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
    report("revoked", partitions);
  }

  @Override
  public void onPartitionsLost(Collection<TopicPartition> partitions) {
    report("lost", partitions);
  }

  // The JVMs of one machine share the clock of nanoTime, so it orders the events of several members.
  private static void report(String event, Collection<TopicPartition> partitions) {
    for (TopicPartition partition : partitions) {
      System.out.println(event + " " + partition.topic() + " " + partition.partition() + " " + System.nanoTime());
    }
  }
}
