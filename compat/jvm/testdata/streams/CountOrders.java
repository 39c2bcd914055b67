import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * Usage: CountOrders BROKERS STATE_DIR SETTING=VALUE...
 *
 * <p>Joins "orders" (order: customer) with "customers" (customer: region) into "shipments" (order:
 * region), and counts each region's orders by the minute into "counts" (region@start: count). Prints
 * each order that it counts, and runs until its input ends.
 */
public final class CountOrders implements StateRestoreListener {
  public static void main(String[] args) throws IOException {
    Properties settings = new Properties();
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, "counter");
    settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, args[0]);
    settings.put(StreamsConfig.STATE_DIR_CONFIG, args[1]);
    settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
    settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
    settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 500);
    settings.put(StreamsConfig.REPARTITION_PURGE_INTERVAL_MS_CONFIG, 1000);
    for (int i = 2; i < args.length; i++) {
      String[] setting = args[i].split("=", 2);
      settings.put(setting[0], setting[1]);
    }

    KafkaStreams streams = new KafkaStreams(topology(), settings);
    streams.setGlobalStateRestoreListener(new CountOrders());
    streams.setUncaughtExceptionHandler(CountOrders::halt);
    streams.start();
    System.in.transferTo(OutputStream.nullOutputStream());
    streams.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP));
  }

  private static Topology topology() {
    StreamsBuilder builder = new StreamsBuilder();
    KTable<String, String> regions = builder.table("customers", Materialized.as("regions"));
    KStream<String, String> shipments =
        builder.<String, String>stream("orders")
            .map((order, customer) -> KeyValue.pair(customer, order))
            .repartition(Repartitioned.as("by-customer"))
            .join(regions, (order, region) -> KeyValue.pair(order, region))
            .map((customer, shipment) -> shipment);
    shipments.to("shipments");
    shipments
        .map((order, region) -> KeyValue.pair(region, order))
        .repartition(Repartitioned.as("by-region"))
        .peek((region, order) -> System.out.println("counted " + order))
        .groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), Duration.ofHours(1)))
        .count(Materialized.as("minutes"))
        .toStream((window, count) -> window.key() + "@" + window.window().start())
        .mapValues(count -> count.toString())
        .to("counts");
    return builder.build();
  }

  private static StreamThreadExceptionResponse halt(Throwable cause) {
    cause.printStackTrace();
    Runtime.getRuntime().halt(1);
    return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
  }

  @Override
  public void onRestoreStart(TopicPartition changelog, String store, long fromOffset, long untilOffset) {}

  @Override
  public void onBatchRestored(TopicPartition changelog, String store, long endOffset, long records) {}

  @Override
  public void onRestoreEnd(TopicPartition changelog, String store, long records) {
    System.out.println("restored " + store + " " + records);
  }
}
