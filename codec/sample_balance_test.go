package codec_test

import "github.com/echolog/echolog/codec"

func balanceSamples() []sample {
	brokers := []codec.BrokerLoad{{ID: 1, Rack: "a", Live: true, Drained: true, Replicas: 3, Leaders: 2, Bytes: 10, FreeBytes: 20, TotalBytes: 30}}
	moves := []codec.MoveStatus{{Topic: "orders", Partition: 2, From: []int32{1}, To: []int32{2}, State: "copying", Bytes: 9, BytesLeft: 4, LogBytes: 9, RateBytes: 1024}}
	loads := codec.LoadsReply{Brokers: brokers, Moves: moves, BytesLeft: 4, BytesPerSecond: 2, MillisLeft: 2000, Yielding: 1}
	return []sample{
		jsonReply("loads", codec.TypeLoads, loads),
		jsonRequest("plan", codec.TypePlan, codec.PlanRequest{
			Rebalance: true, Drain: 1, Replicas: &codec.ReplicaCount{Topic: "orders", Count: 3}, RateBytes: 1024, DryRun: true,
			Moves: []codec.PartitionMove{{Topic: "orders", Partition: 2, To: []int32{2}, Cancel: true}},
		}),
		jsonReply("plan", codec.TypePlan, codec.PlanReply{Moves: moves, Before: brokers, After: brokers, Notes: []string{"note"}}),
		jsonRequest("alter-moves", codec.TypeAlterMoves, codec.AlterMovesRequest{Cancel: true, RateBytes: 1024}),
		jsonRequest("undrain", codec.TypeUndrain, codec.UndrainRequest{Broker: 1}),
		jsonRequest("forget", codec.TypeForget, codec.ForgetRequest{Broker: 1, DropReplicas: true, DryRun: true}),
		jsonReply("forget", codec.TypeForget, codec.ForgetReply{Live: true, DroppedReplicas: 2, ShortTopics: []string{"orders"}, DeletedTopics: 1}),
		jsonRequest("usage", codec.TypeUsage, codec.UsageRequest{AllLogs: true}),
		jsonReply("usage", codec.TypeUsage, codec.Usage{
			Bytes: 10, FreeBytes: 20, TotalBytes: 30, MoveBytesPerSecond: 2,
			Logs: []codec.LogUsage{{PartitionID: sampleID, Bytes: 9, Move: &codec.MoveProgress{BytesDone: 5, BytesLeft: 4, RateBytes: 1024}}},
		}),
	}
}
