package codec_test

import "github.com/echolog/echolog/codec"

func transactionSamples() []sample {
	named, producer, next := codec.TransactionRequest{TransactionalID: "billing-1"}, codec.Producer{ID: 7, Epoch: 2}, codec.Producer{ID: 7, Epoch: 3}
	ref := codec.TransactionRef{TransactionalID: "billing-1", Producer: producer}
	description := codec.TransactionDescription{
		TransactionRef: ref, State: "Ongoing", TimeoutMillis: 60_000, StartMillis: 1_700_000_000_000,
		Partitions: []codec.TransactionPartition{{Topic: "orders", Partition: 2}}, Groups: []string{"billing"},
	}
	commit := codec.CommitOffsetsRequest{
		GroupMember: codec.GroupMember{Group: "billing", MemberID: "m1", InstanceID: "i1", Generation: 3}, Sequence: 8,
		Offsets: []codec.GroupOffset{{Topic: "orders", TopicID: sampleID.Topic, Partition: 2, Offset: 5, LeaderEpoch: 4}},
	}
	return []sample{
		jsonRequest("find-transaction-coordinator", codec.TypeFindTransactionCoordinator, named),
		jsonReply("find-transaction-coordinator", codec.TypeFindTransactionCoordinator, sampleAddress),
		jsonRequest("init-transactions", codec.TypeInitTransactions, codec.InitTransactionsRequest{TransactionalID: "billing-1", TimeoutMillis: 60_000, Current: &producer}),
		jsonReply("init-transactions", codec.TypeInitTransactions, next),
		jsonRequest("end-transaction", codec.TypeEndTransaction, codec.EndTransactionRequest{TransactionRef: ref, Commit: true}),
		jsonReply("end-transaction", codec.TypeEndTransaction, next),
		jsonRequest("commit-offsets-in-transaction", codec.TypeCommitOffsetsInTransaction, codec.CommitOffsetsInTransactionRequest{Transaction: ref, Commit: commit}),
		jsonReply("commit-offsets-in-transaction", codec.TypeCommitOffsetsInTransaction, codec.Empty{}),
		jsonRequest("list-transactions", codec.TypeListTransactions, codec.Empty{}),
		jsonReply("list-transactions", codec.TypeListTransactions, codec.ListTransactionsReply{Transactions: []codec.TransactionDescription{description}}),
		jsonRequest("describe-transaction", codec.TypeDescribeTransaction, named),
		jsonReply("describe-transaction", codec.TypeDescribeTransaction, description),
		jsonRequest("abort-transaction", codec.TypeAbortTransaction, named),
		jsonReply("abort-transaction", codec.TypeAbortTransaction, description),

		binarySample("uncommitted-fetch-request", codec.TypeFetch,
			codec.FetchRequest{MaxWaitMillis: 500, MinBytes: 1, MaxBytes: 2048, Uncommitted: true, Partitions: []codec.FetchPartition{{Partition: sampleID, LeaderEpoch: 4, Offset: 5, MaxBytes: 1024}}},
			func(m codec.FetchRequest) []byte { return m.Append(nil) }, codec.ParseFetchRequest),
	}
}
