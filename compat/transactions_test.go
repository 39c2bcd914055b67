package compat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/echolog/echolog/compat/txnscript"
	"github.com/echolog/echolog/test/harness"
)

func TestFranzGoTransactsThroughKills(t *testing.T) {
	brokers := harness.NewCluster(t, harness.ClusterOptions{})
	txnscript.RunThroughKills(t, brokers, franzTransactors(t, brokers.Addrs()))
}

func franzTransactors(t *testing.T, addrs []string) map[string]txnscript.Client {
	return map[string]txnscript.Client{
		"franz-go":           {Ask: startFranzTransactor(t, addrs), BumpsEpochs: true},
		"franz-go.consumer":  {Ask: startFranzTransactor(t, addrs, kgo.ServerSideBalancer()), BumpsEpochs: true},
		"franz-go.kafka-3.7": {Ask: startFranzTransactor(t, addrs, kgo.MaxVersions(kversion.V3_7_0()))},
	}
}

var errChoseToAbort = errors.New("the session aborted in place of a commit")

// franzTransactor takes the commands of txnscript.
type franzTransactor struct {
	options   []kgo.Opt
	producers map[string]*kgo.Client
	// sessions has those of the producers that also consume.
	sessions map[string]*kgo.GroupTransactSession
}

func startFranzTransactor(t *testing.T, addrs []string, options ...kgo.Opt) func(string) string {
	f := franzTransactor{append(options, kgo.SeedBrokers(addrs...)), make(map[string]*kgo.Client), make(map[string]*kgo.GroupTransactSession)}
	t.Cleanup(func() {
		for _, producer := range f.producers {
			producer.Close()
		}
	})
	return func(command string) string {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		words := strings.Fields(command)
		values, err := f.do(ctx, words[0], words[1], words[2:])
		switch {
		case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
			return "fenced"
		case errors.Is(err, errChoseToAbort):
			return "aborted"
		case err != nil:
			return "failed " + err.Error()
		}
		return strings.Join(append([]string{"ok"}, values...), " ")
	}
}

func (f franzTransactor) do(ctx context.Context, verb, name string, args []string) ([]string, error) {
	producer, session := f.producers[name], f.sessions[name]
	switch verb {
	case "open":
		return nil, f.open(ctx, name, args)
	case "begin":
		if session != nil {
			return nil, session.Begin()
		}
		return nil, producer.BeginTransaction()
	case "send":
		var records []*kgo.Record
		for partition, value := range args[1:] {
			records = append(records, &kgo.Record{Topic: args[0], Partition: int32(partition), Value: []byte(value)})
		}
		return nil, producer.ProduceSync(ctx, records...).FirstErr()
	case "copy":
		return franzCopy(ctx, session, args[0], args[1])
	case "commit", "abort":
		commit := verb == "commit"
		if session == nil {
			return nil, producer.EndTransaction(ctx, kgo.TransactionEndTry(commit))
		}
		committed, err := session.End(ctx, kgo.TransactionEndTry(commit))
		if err == nil && commit && !committed {
			err = errChoseToAbort
		}
		return nil, err
	case "read":
		return f.read(ctx, name, args[0])
	}
	return nil, fmt.Errorf("no command %s", verb)
}

func (f franzTransactor) open(ctx context.Context, name string, args []string) error {
	if old := f.producers[name]; old != nil {
		old.Close()
	}
	options := slices.Concat(f.options, []kgo.Opt{
		kgo.TransactionalID(args[0]), kgo.TransactionTimeout(txnscript.Patience), kgo.RecordPartitioner(kgo.ManualPartitioner()),
	})
	if len(args) > 1 {
		options = append(options, kgo.ConsumerGroup(args[1]), kgo.ConsumeTopics(args[2]), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		session, err := kgo.NewGroupTransactSession(options...)
		if err != nil {
			return err
		}
		f.sessions[name], f.producers[name] = session, session.Client()
	} else {
		producer, err := kgo.NewClient(options...)
		if err != nil {
			return err
		}
		f.producers[name] = producer
	}
	_, _, err := f.producers[name].ProducerID(ctx)
	return err
}

// franzCopy leaves the offsets to the session, which adds them as it commits.
func franzCopy(ctx context.Context, session *kgo.GroupTransactSession, topic, count string) (values []string, err error) {
	wanted, err := strconv.Atoi(count)
	if err != nil {
		return nil, err
	}
	var copies []*kgo.Record
	for len(copies) < wanted {
		fetches := session.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for record := range fetches.RecordsAll() {
			copies = append(copies, &kgo.Record{Topic: topic, Partition: record.Partition, Value: record.Value})
			values = append(values, string(record.Value))
		}
	}
	return values, session.ProduceSync(ctx, copies...).FirstErr()
}

// read keeps the markers, since nothing else shows that it has passed the last of them.
func (f franzTransactor) read(ctx context.Context, isolation, topic string) (values []string, err error) {
	level, listEnds := kgo.ReadUncommitted(), (*kadm.Client).ListEndOffsets
	if isolation == "read_committed" {
		level, listEnds = kgo.ReadCommitted(), (*kadm.Client).ListCommittedOffsets
	}
	reader, err := kgo.NewClient(slices.Concat(f.options, []kgo.Opt{kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords()})...)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	ends, err := listEnds(kadm.NewClient(reader), ctx, topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	positions := make(map[int32]int64)
	for partition, end := range ends[topic] {
		for positions[partition] < end.Offset {
			fetches := reader.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return nil, err
			}
			for record := range fetches.RecordsAll() {
				positions[record.Partition] = record.Offset + 1
				if !record.Attrs.IsControl() {
					values = append(values, string(record.Value))
				}
			}
		}
	}
	return values, nil
}
