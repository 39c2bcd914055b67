import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ConsumerGroupDescription;
import org.apache.kafka.clients.admin.DescribeClusterResult;
import org.apache.kafka.clients.admin.DescribeTopicsResult;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;

/**
 * Usage: Administer SETTING=VALUE...
 *
 * <p>Runs each input line as a command, and prints "reply" and the result or the error's class. It
 * keeps to what the admin client has had from 2.8 to 4.
 */
@SuppressWarnings({"deprecation", "removal"})
public final class Administer {
  private static final String OK = "ok";

  private final Admin admin;

  private Administer(Admin admin) {
    this.admin = admin;
  }

  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    try (Admin admin = Admin.create(Settings.parse(args, 0))) {
      Administer commands = new Administer(admin);
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        try {
          System.out.println("reply " + commands.run(line.split(" ")));
        } catch (ExecutionException e) {
          System.err.println(line + ": " + e.getCause());
          System.out.println("reply " + e.getCause().getClass().getSimpleName());
        }
      }
    }
  }

  private String run(String[] words) throws Exception {
    return switch (words[0]) {
      case "cluster" -> describeCluster();
      case "topics" -> sorted(admin.listTopics().names().get().stream());
      case "create" -> done(admin.createTopics(List.of(newTopic(words[1], words[2], words[3]))).all());
      case "grow" -> done(admin.createPartitions(Map.of(words[1], increaseTo(words[2]))).all());
      case "delete" -> done(admin.deleteTopics(List.of(words[1])).all());
      case "describe" -> describeTopic(words[1]);
      case "config" -> describeConfig(words[1], words[2]);
      case "set" -> alterConfig(words[1], new ConfigEntry(words[2], words[3]), AlterConfigOp.OpType.SET);
      case "unset" -> alterConfig(words[1], new ConfigEntry(words[2], null), AlterConfigOp.OpType.DELETE);
      case "earliest" -> listOffset(partition(words[1]), OffsetSpec.earliest());
      case "latest" -> listOffset(partition(words[1]), OffsetSpec.latest());
      case "at" -> listOffset(partition(words[1]), OffsetSpec.forTimestamp(Long.parseLong(words[2])));
      case "trim" -> deleteRecords(partition(words[1]), Long.parseLong(words[2]));
      case "holders" -> brokersThatHold(partition(words[1]));
      case "elect" -> electPreferred(partition(words[1]));
      case "groups" -> sorted(admin.listConsumerGroups().all().get().stream().map(group -> group.groupId()));
      case "group" -> describeGroup(words[1]);
      case "committed" -> committedOffsets(words[1]);
      case "commit" -> commit(words[1], partition(words[2]), Long.parseLong(words[3]));
      case "uncommit" -> done(admin.deleteConsumerGroupOffsets(words[1], Set.of(partition(words[2]))).all());
      case "delete-group" -> done(admin.deleteConsumerGroups(List.of(words[1])).all());
      default -> throw new IllegalArgumentException("no command is called " + words[0]);
    };
  }

  private String describeCluster() throws Exception {
    DescribeClusterResult cluster = admin.describeCluster();
    return cluster.clusterId().get() + " " + sorted(cluster.nodes().get().stream().map(n -> n.host() + ":" + n.port()));
  }

  private String describeTopic(String topic) throws Exception {
    DescribeTopicsResult result = admin.describeTopics(List.of(topic));
    // 3.1 renamed all to allTopicNames, and 4.0 dropped the old name.
    boolean renamed = Stream.of(DescribeTopicsResult.class.getMethods()).anyMatch(m -> m.getName().equals("allTopicNames"));
    KafkaFuture<?> all = (KafkaFuture<?>) DescribeTopicsResult.class.getMethod(renamed ? "allTopicNames" : "all").invoke(result);
    TopicDescription description = (TopicDescription) ((Map<?, ?>) all.get()).get(topic);
    return description.partitions().stream()
        .map(p -> "leader=" + p.leader().id() + ",isr=" + p.isr().size())
        .collect(joining(" "));
  }

  private String describeConfig(String topic, String name) throws Exception {
    ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    ConfigEntry entry = admin.describeConfigs(List.of(resource)).all().get().get(resource).get(name);
    return entry.value() + " " + entry.source();
  }

  private String alterConfig(String topic, ConfigEntry entry, AlterConfigOp.OpType operation) throws Exception {
    ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    return done(admin.incrementalAlterConfigs(Map.of(resource, List.of(new AlterConfigOp(entry, operation)))).all());
  }

  private String listOffset(TopicPartition partition, OffsetSpec spec) throws Exception {
    return Long.toString(admin.listOffsets(Map.of(partition, spec)).partitionResult(partition).get().offset());
  }

  private String deleteRecords(TopicPartition partition, long before) throws Exception {
    Map<TopicPartition, RecordsToDelete> request = Map.of(partition, RecordsToDelete.beforeOffset(before));
    return Long.toString(admin.deleteRecords(request).lowWatermarks().get(partition).get().lowWatermark());
  }

  private String brokersThatHold(TopicPartition partition) throws Exception {
    List<Integer> brokers = admin.describeCluster().nodes().get().stream().map(Node::id).collect(toList());
    return sorted(
        admin.describeLogDirs(brokers).allDescriptions().get().entrySet().stream()
            .filter(broker -> broker.getValue().values().stream().anyMatch(dir -> dir.replicaInfos().containsKey(partition)))
            .map(broker -> broker.getKey().toString()));
  }

  private String electPreferred(TopicPartition partition) throws Exception {
    Optional<Throwable> failure = admin.electLeaders(ElectionType.PREFERRED, Set.of(partition)).partitions().get().get(partition);
    return failure.map(cause -> cause.getClass().getSimpleName()).orElse(OK);
  }

  private String describeGroup(String group) throws Exception {
    ConsumerGroupDescription description = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
    Stream<String> members = description.members().stream().map(m -> m.clientId() + "=" + m.assignment().topicPartitions().size());
    return (description.state() + " " + sorted(members)).strip();
  }

  private String committedOffsets(String group) throws Exception {
    Map<TopicPartition, OffsetAndMetadata> offsets = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
    return sorted(offsets.entrySet().stream().map(entry -> entry.getKey() + "=" + entry.getValue().offset()));
  }

  private String commit(String group, TopicPartition partition, long offset) throws Exception {
    return done(admin.alterConsumerGroupOffsets(group, Map.of(partition, new OffsetAndMetadata(offset))).all());
  }

  private static NewTopic newTopic(String name, String partitions, String replicas) {
    return new NewTopic(name, Integer.parseInt(partitions), Short.parseShort(replicas));
  }

  private static NewPartitions increaseTo(String partitions) {
    return NewPartitions.increaseTo(Integer.parseInt(partitions));
  }

  /** Parses TOPIC-PARTITION. */
  private static TopicPartition partition(String name) {
    int dash = name.lastIndexOf('-');
    return new TopicPartition(name.substring(0, dash), Integer.parseInt(name.substring(dash + 1)));
  }

  private static String done(KafkaFuture<Void> future) throws Exception {
    future.get();
    return OK;
  }

  private static String sorted(Stream<String> words) {
    return words.sorted().collect(joining(" "));
  }
}
