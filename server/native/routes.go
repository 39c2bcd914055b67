package native

import (
	"context"
	"net"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
)

// listingBytes is what a listing is charged until its size is known.
const listingBytes = 512 << 10

// route serves one type of request, off the event loop. Its name is a metric label.
type route struct {
	name  string
	serve func(call) (reply []byte, err error)
}

var routes = map[codec.Type]route{
	codec.TypeFetch:           {"fetch", serveFetch},
	codec.TypeMetadata:        {"metadata", serveMetadataOrPing},
	codec.TypeListOffsets:     {"list_offsets", overJSON(serveListOffsets)},
	codec.TypeInitProducer:    {"init_producer", overJSON(serveInitProducer)},
	codec.TypePartitionStatus: {"partition_status", overJSON(servePartitionStatus)},
	codec.TypeCreateTopic:     {"create_topic", toBroker((*broker.Broker).CreateTopic)},
	codec.TypeAlterTopic:      {"alter_topic", toBroker((*broker.Broker).AlterTopic)},
	codec.TypeDeleteTopic:     {"delete_topic", overJSON(serveDeleteTopic)},
	codec.TypeTrim:            {"trim", toBroker((*broker.Broker).Trim)},
	codec.TypeRecover:         {"recover", toBroker((*broker.Broker).Recover)},

	codec.TypeFindCoordinator: {"find_coordinator", overJSON(serveFindCoordinator)},
	codec.TypeJoinGroup:       {"join_group", overJSON(serveJoinGroup)},
	codec.TypeSyncGroup:       {"sync_group", toGroups((*group.Coordinator).Sync)},
	codec.TypeHeartbeat:       {"heartbeat", toGroups((*group.Coordinator).Heartbeat)},
	codec.TypeLeaveGroup:      {"leave_group", toGroups((*group.Coordinator).Leave)},
	codec.TypeCommitOffsets:   {"commit_offsets", toGroups((*group.Coordinator).Commit)},
	codec.TypeFetchOffsets:    {"fetch_offsets", listing(toGroups((*group.Coordinator).Offsets))},
	codec.TypeDescribeGroup:   {"describe_group", listing(toGroups((*group.Coordinator).Describe))},
	codec.TypeListGroups:      {"list_groups", listing(toGroups((*group.Coordinator).List))},
	codec.TypeDeleteGroup:     {"delete_group", toGroups((*group.Coordinator).Delete)},
}

func overJSON[Request, Reply any](serve func(call, Request) (Reply, error)) func(call) ([]byte, error) {
	return func(c call) ([]byte, error) {
		request, err := codec.ParseJSON[Request](c.body)
		if err != nil {
			return nil, err
		}
		reply, err := serve(c, request)
		if err != nil {
			return nil, err
		}
		return codec.AppendJSON(c.beginReply(nil), reply), nil
	}
}

func toBroker[Request, Reply any](method func(*broker.Broker, context.Context, Request) (Reply, error)) func(call) ([]byte, error) {
	return overJSON(func(c call, request Request) (Reply, error) { return method(c.Broker, c.conn.Context(), request) })
}

func toGroups[Request, Reply any](method func(*group.Coordinator, context.Context, Request) (Reply, error)) func(call) ([]byte, error) {
	return overJSON(func(c call, request Request) (Reply, error) { return method(c.Groups, c.conn.Context(), request) })
}

// listing is for a small request that may have a large reply: it waits for room
// as a fetch does, and holds it until the reply is sent.
func listing(serve func(call) ([]byte, error)) func(call) ([]byte, error) {
	return func(c call) ([]byte, error) {
		charge, err := c.replies.Reserve(c.conn.Context(), listingBytes)
		if err != nil {
			return nil, errcode.Errorf(errcode.TimedOut, "the connection ended while the %s request waited for memory; send it again", c.name)
		}
		reply, err := serve(c)
		charge.Resize(int64(cap(reply)))
		c.request.OnSent = charge.Release
		return reply, err
	}
}

// serveMetadataOrPing never makes a client's ping, which names no topic, wait.
func serveMetadataOrPing(c call) ([]byte, error) {
	serve := overJSON(serveMetadata)
	if string(c.body) != "{}" {
		serve = listing(serve)
	}
	return serve(c)
}

// checkCount keeps a small request from calling for a huge reply.
func checkCount(count int, items string) error {
	if count > codec.MaxFetchPartitions {
		return errcode.Errorf(errcode.TooLarge, "the request names %d %s and the limit is %d; split it", count, items, codec.MaxFetchPartitions)
	}
	return nil
}

func serveMetadata(c call, request codec.MetadataRequest) (codec.MetadataReply, error) {
	if err := checkCount(len(request.Topics), "topics"); err != nil {
		return codec.MetadataReply{}, err
	}
	return c.Broker.Metadata(c.conn.Context(), c.conn.Listener(), request), nil
}

func serveEach[Query, Result any](queries []Query, serve func(Query) Result) ([]Result, error) {
	if err := checkCount(len(queries), "partitions"); err != nil {
		return nil, err
	}
	results := make([]Result, len(queries))
	for i, query := range queries {
		results[i] = serve(query)
	}
	return results, nil
}

func serveListOffsets(c call, request codec.ListOffsetsRequest) (codec.ListOffsetsReply, error) {
	found, err := serveEach(request.Partitions, c.Broker.ListOffset)
	return codec.ListOffsetsReply{Partitions: found}, err
}

func servePartitionStatus(c call, request codec.PartitionStatusRequest) (codec.PartitionStatusReply, error) {
	statuses, err := serveEach(request.Partitions, c.Broker.PartitionStatus)
	return codec.PartitionStatusReply{Partitions: statuses}, err
}

func serveInitProducer(c call, _ codec.Empty) (codec.InitProducerReply, error) {
	id, err := c.Broker.InitProducer(c.conn.Context())
	return codec.InitProducerReply{ProducerID: id}, err
}

func serveDeleteTopic(c call, request codec.DeleteTopicRequest) (codec.Empty, error) {
	return codec.Empty{}, c.Broker.DeleteTopic(c.conn.Context(), request)
}

func serveFindCoordinator(c call, request codec.GroupRequest) (codec.BrokerAddress, error) {
	return c.Groups.Find(c.conn.Context(), c.conn.Listener(), request)
}

func serveJoinGroup(c call, request codec.JoinGroupRequest) (codec.JoinGroupReply, error) {
	request.ClientHost, _, _ = net.SplitHostPort(c.conn.RemoteAddr().String())
	return c.Groups.Join(c.conn.Context(), request)
}
