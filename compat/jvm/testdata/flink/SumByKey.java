import java.io.OutputStream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.KafkaSinkBuilder;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Usage: SumByKey BROKERS [TRANSACTION_NAMING OPTION=VALUE...]
 *
 * <p>For each "KEY NUMBER" in "numbers", writes the key's running "KEY COUNT SUM" to "sums". Runs in a
 * local cluster until its input ends. With a strategy for naming transactions, it writes exactly once.
 */
public final class SumByKey {
  public static void main(String[] args) throws Exception {
    Configuration options = new Configuration();
    for (String option : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      options.setString(option, "127.0.0.1");
    }
    for (int i = 2; i < args.length; i++) {
      String[] option = args[i].split("=", 2);
      options.setString(option[0], option[1]);
    }
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(2, options);
    flink.enableCheckpointing(1000);
    flink
        .fromSource(source(args[0]), WatermarkStrategy.noWatermarks(), "numbers")
        .map(SumByKey::parse, Types.TUPLE(Types.STRING, Types.LONG, Types.LONG))
        .keyBy(total -> total.f0, Types.STRING)
        .reduce((total, next) -> Tuple3.of(total.f0, total.f1 + next.f1, total.f2 + next.f2))
        .map(total -> total.f0 + " " + total.f1 + " " + total.f2, Types.STRING)
        .sinkTo((args.length > 1 ? exactlyOnce(sink(args[0]), args[1]) : sink(args[0])).build());

    JobClient job = flink.executeAsync("sum by key");
    System.in.transferTo(OutputStream.nullOutputStream());
    System.out.println("status " + job.getJobStatus().get());
    job.cancel().get();
  }

  private static Tuple3<String, Long, Long> parse(String line) {
    String[] fields = line.split(" ");
    return Tuple3.of(fields[0], 1L, Long.parseLong(fields[1]));
  }

  private static KafkaSource<String> source(String brokers) {
    return KafkaSource.<String>builder()
        .setBootstrapServers(brokers)
        .setTopics("numbers")
        .setGroupId("summer")
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setValueOnlyDeserializer(new SimpleStringSchema())
        .build();
  }

  private static KafkaSinkBuilder<String> exactlyOnce(KafkaSinkBuilder<String> sink, String naming) {
    return sink.setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix("summer")
        .setTransactionNamingStrategy(TransactionNamingStrategy.valueOf(naming))
        // Flink's default of an hour is more than a broker allows, here as on Kafka.
        .setProperty("transaction.timeout.ms", "900000");
  }

  private static KafkaSinkBuilder<String> sink(String brokers) {
    return KafkaSink.<String>builder()
        .setBootstrapServers(brokers)
        .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
        .setRecordSerializer(
            KafkaRecordSerializationSchema.<String>builder()
                .setTopic("sums")
                .setKeySerializationSchema(new SimpleStringSchema())
                .setValueSerializationSchema(new SimpleStringSchema())
                .build());
  }
}
