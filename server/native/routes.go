package native

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// A body takes up to so many times its size once it is decoded and answered.
const (
	fetchExpansion = 6
	jsonExpansion  = 32
)

// route serves one type of request, off the event loop.
type route struct {
	// name is a metric label.
	name      string
	expansion int
	serve     func(exchange, *session.Call) (reply []byte, err error)
}

var routes = map[codec.Type]route{
	codec.TypeFetch:           {"fetch", fetchExpansion, exchange.fetch},
	codec.TypeMetadata:        overJSON("metadata", (*session.Call).Metadata),
	codec.TypeListOffsets:     overJSON("list_offsets", (*session.Call).ListOffsets),
	codec.TypeInitProducer:    overJSON("init_producer", (*session.Call).InitProducer),
	codec.TypePartitionStatus: overJSON("partition_status", (*session.Call).PartitionStatus),
	codec.TypeCreateTopic:     overJSON("create_topic", (*session.Call).CreateTopic),
	codec.TypeAlterTopic:      overJSON("alter_topic", (*session.Call).AlterTopic),
	codec.TypeDeleteTopic:     overJSON("delete_topic", (*session.Call).DeleteTopic),
	codec.TypeTrim:            overJSON("trim", (*session.Call).Trim),
	codec.TypeRecover:         overJSON("recover", (*session.Call).Recover),
	codec.TypeUpgrade:         overJSON("upgrade", (*session.Call).Upgrade),

	codec.TypeListUsers:  overJSON("list_users", (*session.Call).ListUsers),
	codec.TypeSetUser:    overJSON("set_user", (*session.Call).SetUser),
	codec.TypeDeleteUser: overJSON("delete_user", (*session.Call).DeleteUser),

	codec.TypeListQuotas:  overJSON("list_quotas", (*session.Call).ListQuotas),
	codec.TypeChangeQuota: overJSON("change_quota", (*session.Call).ChangeQuota),

	codec.TypeLoads:      overJSON("loads", (*session.Call).Loads),
	codec.TypePlan:       overJSON("plan", (*session.Call).Plan),
	codec.TypeAlterMoves: overJSON("alter_moves", (*session.Call).AlterMoves),
	codec.TypeUndrain:    overJSON("undrain", (*session.Call).Undrain),
	codec.TypeForget:     overJSON("forget", (*session.Call).Forget),

	codec.TypeFindCoordinator: overJSON("find_coordinator", (*session.Call).FindCoordinator),
	codec.TypeJoinGroup:       overJSON("join_group", (*session.Call).JoinGroup),
	codec.TypeSyncGroup:       overJSON("sync_group", (*session.Call).SyncGroup),
	codec.TypeHeartbeat:       overJSON("heartbeat", (*session.Call).Heartbeat),
	codec.TypeLeaveGroup:      overJSON("leave_group", (*session.Call).LeaveGroup),
	codec.TypeCommitOffsets:   overJSON("commit_offsets", (*session.Call).CommitOffsets),
	codec.TypeFetchOffsets:    overJSON("fetch_offsets", (*session.Call).FetchOffsets),
	codec.TypeDescribeGroup:   overJSON("describe_group", (*session.Call).DescribeGroup),
	codec.TypeDescribeGroups:  overJSON("describe_groups", (*session.Call).DescribeGroups),
	codec.TypeListGroups:      overJSON("list_groups", (*session.Call).ListGroups),
	codec.TypeDeleteGroup:     overJSON("delete_group", (*session.Call).DeleteGroup),

	codec.TypeListACLs:   overJSON("list_acls", (*session.Call).ListACLs),
	codec.TypeAddACLs:    overJSON("add_acls", (*session.Call).AddACLs),
	codec.TypeRemoveACLs: overJSON("remove_acls", (*session.Call).RemoveACLs),

	codec.TypeMirrorOffsets: overJSON("mirror_offsets", (*session.Call).MirrorOffsets),
	codec.TypeReportMirror:  overJSON("report_mirror", (*session.Call).ReportMirror),
	codec.TypeListMirrors:   overJSON("list_mirrors", (*session.Call).ListMirrors),

	codec.TypeFindTransactionCoordinator: overJSON("find_transaction_coordinator", (*session.Call).FindTransactionCoordinator),
	codec.TypeInitTransactions:           overJSON("init_transactions", (*session.Call).InitTransactions),
	codec.TypeEndTransaction:             overJSON("end_transaction", (*session.Call).EndTransaction),
	codec.TypeCommitOffsetsInTransaction: overJSON("commit_offsets_in_transaction", (*session.Call).CommitOffsetsInTransaction),
	codec.TypeListTransactions:           overJSON("list_transactions", (*session.Call).ListTransactions),
	codec.TypeDescribeTransaction:        overJSON("describe_transaction", (*session.Call).DescribeTransaction),
	codec.TypeAbortTransaction:           overJSON("abort_transaction", (*session.Call).AbortTransaction),
}

// dispatch runs on the event loop, and gives an admitted request its goroutine.
func (e exchange) dispatch() {
	route, known := routes[e.header.Type]
	if !known {
		e.fail(invalidRequest, errcode.Errorf(errcode.InvalidRequest, "message type %d is not served on the client port", e.header.Type))
		return
	}
	call := e.session.NewCall(route.name, e.request.Received)
	err := e.checkSize(route.name, codec.MaxJSONRequestBytes)
	if err == nil {
		err = call.TryAdmit(route.expansion * len(e.body))
	}
	if err != nil {
		e.fail(route.name, err)
		return
	}
	e.session.Go(func() { e.serve(route, call) })
}

func (e exchange) serve(route route, call *session.Call) {
	served := call.Serve(func() (replyBytes int) {
		reply, err := route.serve(e, call)
		if err != nil {
			call.Note(err)
			reply = e.beginReply(err)
		}
		e.setReply(reply)
		if e.header.Type == codec.TypeFetch {
			e.tellOfThrottle(e.session.ConsumeThrottle())
		}
		return cap(reply)
	})
	if !served {
		e.request.Reply, e.request.Payload = nil, nil
	}
	e.request.OnSent = call.Release
	e.request.Finish()
}

// overJSON is the route of a request and a reply that travel as JSON.
func overJSON[Request, Reply any](name string, method func(*session.Call, Request) (Reply, error)) route {
	return route{name, jsonExpansion, func(e exchange, call *session.Call) ([]byte, error) {
		request, err := codec.ParseJSON[Request](e.body)
		if err != nil {
			return nil, err
		}
		reply, err := method(call, request)
		if err != nil {
			return nil, err
		}
		return codec.AppendJSON(e.beginReply(nil), reply), nil
	}}
}

// fetch sends the batches from where they lie.
func (e exchange) fetch(call *session.Call) ([]byte, error) {
	request, err := codec.ParseFetchRequest(e.body)
	if err != nil {
		return nil, err
	}
	e.request.DropFrame()
	partitions, err := call.Fetch(request)
	if err != nil {
		return nil, err
	}
	for _, partition := range partitions {
		e.request.Payload = append(e.request.Payload, partition.Batches...)
	}
	return codec.AppendFetchReplyHead(e.beginReply(nil), partitions), nil
}
