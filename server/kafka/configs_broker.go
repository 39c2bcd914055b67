package kafka

import (
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
)

// The configs of brokers, loggers and groups. All are read-only, and each is true of this broker.

func formatInt[T ~int | ~int32 | ~int64](number T) string {
	return strconv.FormatInt(int64(number), 10)
}

// checkBrokerName refuses to speak for another broker. Clients send such a request to the broker that it names.
func checkBrokerName(name string, id int32) error {
	if name != formatInt(id) {
		return errcode.Errorf(errcode.InvalidRequest, "this is broker %d, and not %.64q; ask each broker for its own configs", id, name)
	}
	return nil
}

func (d *describer) readOnly(source kmsg.ConfigSource, name string, valueType settings.Type, value, documentation string) config {
	return d.trimmed(config{
		Name: name, Value: &value, ReadOnly: true, Source: source, IsDefault: source == kmsg.ConfigSourceDefaultConfig,
		ConfigType: kmsg.ConfigType(valueType), ConfigSynonyms: []synonym{{Name: name, Value: &value, Source: source}}, Documentation: &documentation,
	})
}

func (d *describer) brokerConfigs(name string) ([]config, error) {
	self, err := d.BrokerSetup()
	if err == nil {
		err = checkBrokerName(name, self.ID)
	}
	if err != nil {
		return nil, err
	}
	const flag, fixed = kmsg.ConfigSourceStaticBrokerConfig, kmsg.ConfigSourceDefaultConfig
	newTopics := d.TopicDefaults()
	defaults, listener := newTopics.Values(newTopics.Replicas), self.Addresses[min(d.Caller().Listener, len(self.Addresses)-1)]
	scheme := "PLAINTEXT://"
	if slices.Contains(self.TLSListeners, d.Caller().Listener) {
		scheme = "SSL://"
	}
	groups := d.GroupSetup()
	maxTransactionTimeout, idRetention, transactionPartitions := d.TransactionConfig()
	configs := append(d.consumerTimes(flag, "group."),
		d.readOnly(flag, "offsets.retention.minutes", settings.Int, formatInt(retentionMinutes(groups.OffsetsRetention)), "The flag --offsets-retention."),
		d.readOnly(flag, "advertised.listeners", settings.List, scheme+listener, "The --advertise of the listener that was asked."),
		d.readOnly(flag, "auto.create.topics.enable", settings.Boolean, strconv.FormatBool(d.AutoCreatesTopics()), "The flag --auto-create-topics."),
		d.readOnly(flag, "broker.id", settings.Int, formatInt(self.ID), "The flag --broker-id."),
		d.readOnly(flag, "node.id", settings.Int, formatInt(self.ID), "The flag --broker-id."),
		d.readOnly(flag, "replica.lag.time.max.ms", settings.Long, formatInt(self.MaxLag.Milliseconds()), "The flag --replica-lag."),
		d.readOnly(fixed, "auto.leader.rebalance.enable", settings.Boolean, "true", "Leadership returns to the preferred replica by itself."),
		d.readOnly(fixed, "default.replication.factor", settings.Int, formatInt(newTopics.Replicas), "The flag --default-replicas."),
		d.readOnly(fixed, "delete.topic.enable", settings.Boolean, "true", "Topics can be deleted."),
		d.readOnly(fixed, "log.cleaner.enable", settings.Boolean, "true", "Compaction runs."),
		d.readOnly(fixed, "log.retention.hours", settings.Int, formatInt(defaults.RetentionTime/time.Hour), "log.retention.ms, in hours."),
		d.readOnly(fixed, "log.roll.hours", settings.Int, formatInt(defaults.SegmentTime/time.Hour), "log.roll.ms, in hours."),
		d.readOnly(fixed, "num.partitions", settings.Int, formatInt(newTopics.Partitions), "The flag --default-partitions."),
		d.readOnly(fixed, "offsets.topic.replication.factor", settings.Short, formatInt(self.DefaultReplicas), "The replicas of "+naming.OffsetsTopic+"."),
		d.readOnly(fixed, "offsets.topic.num.partitions", settings.Int, formatInt(groups.OffsetsPartitions), "The partitions of "+naming.OffsetsTopic+"."),
		d.readOnly(flag, "transaction.max.timeout.ms", settings.Int, formatInt(maxTransactionTimeout.Milliseconds()), "The flag --max-transaction-timeout."),
		d.readOnly(fixed, "transactional.id.expiration.ms", settings.Int, formatInt(idRetention.Milliseconds()), "How long an unused transactional id is kept."),
		d.readOnly(fixed, "transaction.state.log.num.partitions", settings.Int, formatInt(transactionPartitions), "The partitions of "+naming.TransactionsTopic+"."),
		d.readOnly(fixed, "transaction.state.log.replication.factor", settings.Short, formatInt(self.DefaultReplicas), "The replicas of "+naming.TransactionsTopic+"."),
	)
	for _, described := range settings.Describe(defaults, newTopics.Replicas) {
		if described.BrokerName != "" {
			configs = append(configs, d.readOnly(fixed, described.BrokerName, described.Type(), described.Value, "The default of a topic's "+described.Name+"."))
		}
	}
	configs = append(configs, d.placementConfigs(self.Rack)...)
	slices.SortFunc(configs, func(a, b config) int { return strings.Compare(a.Name, b.Name) })
	return configs, nil
}

// loggerConfigs has one logger, under the name that Kafka gives to its topmost.
func (d *describer) loggerConfigs(name string) ([]config, error) {
	self, err := d.BrokerSetup()
	if err == nil {
		err = checkBrokerName(name, self.ID)
	}
	if err != nil {
		return nil, err
	}
	level := d.LogLevel()
	level -= (level - slog.LevelDebug) % (slog.LevelInfo - slog.LevelDebug) // Only every fourth has a name.
	return []config{{Name: "root", Value: new(level.String()), ReadOnly: true, Source: kmsg.ConfigSourceDynamicBrokerLoggerConfig}}, nil
}

// groupConfigs are the same for every group.
func (d *describer) groupConfigs() []config {
	return d.consumerTimes(kmsg.ConfigSourceDefaultConfig, "")
}

func (d *describer) consumerTimes(source kmsg.ConfigSource, prefix string) []config {
	groups := d.GroupSetup()
	return []config{
		d.readOnly(source, prefix+"consumer.heartbeat.interval.ms", settings.Int, formatInt(groups.HeartbeatInterval.Milliseconds()), "The flag --consumer-heartbeat-interval."),
		d.readOnly(source, prefix+"consumer.session.timeout.ms", settings.Int, formatInt(groups.SessionTimeout.Milliseconds()), "The flag --consumer-session-timeout."),
	}
}

// retentionMinutes rounds up, and gives the largest number for offsets that never expire, for which Kafka has no word.
func retentionMinutes(retention time.Duration) int32 {
	if retention == 0 {
		return math.MaxInt32
	}
	return int32((retention-1)/time.Minute + 1)
}
