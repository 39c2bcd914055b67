import org.apache.kafka.clients.consumer.SubscriptionPattern;

/**
 * Usage: ConsumeMatching REGEX SETTING=VALUE...
 *
 * <p>Is Consume for the topics that the broker finds to match.
 */
public final class ConsumeMatching {
  public static void main(String[] args) {
    Consume.run(
        Settings.parse(args, 1),
        (consumer, listener) -> consumer.subscribe(new SubscriptionPattern(args[0]), listener));
  }
}
