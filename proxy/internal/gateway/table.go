package gateway

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

// An api is one row of the table. The zero value refuses.
type api struct {
	served         bool
	oldest, newest int16
	handle         func(*exchange) (kmsg.Response, error)
}

var (
	// refused APIs are not offered, and a request for one closes its connection.
	refused = api{}
	// relayed APIs are answered by package relay before a session sees them.
	relayed = api{}
)

// table is every API of Kafka's. The newest version in each row is the newest that has
// been read for fields which name a topic, a group or a broker: it does not follow
// kmsg or the broker by itself.
var table = map[kmsg.Key]api{
	kmsg.ApiVersions:      relayed,
	kmsg.SASLHandshake:    relayed,
	kmsg.SASLAuthenticate: relayed,

	// Records. The oldest versions are those of message format 2.
	kmsg.Produce:              {served: true, oldest: 3, newest: 13},
	kmsg.Fetch:                serve(4, 18, fetch),
	kmsg.ListOffsets:          serve(0, 11, listOffsets),
	kmsg.OffsetForLeaderEpoch: serve(0, 4, offsetForLeaderEpoch),
	kmsg.DeleteRecords:        serve(0, 2, deleteRecords),
	kmsg.DescribeProducers:    serve(0, 0, describeProducers),

	// Topics and their settings.
	kmsg.Metadata:                serve(0, 13, metadata),
	kmsg.DescribeTopicPartitions: serve(0, 0, describeTopicPartitions),
	kmsg.CreateTopics:            serve(0, 7, createTopics),
	kmsg.DeleteTopics:            serve(0, 6, deleteTopics),
	kmsg.CreatePartitions:        serve(0, 3, createPartitions),
	kmsg.DescribeConfigs:         serve(0, 4, describeConfigs),
	kmsg.AlterConfigs:            serve(0, 2, alterConfigs),
	kmsg.IncrementalAlterConfigs: serve(0, 1, incrementalAlterConfigs),
	kmsg.ListConfigResources:     serve(0, 1, listConfigResources),

	// Groups of every protocol, and their offsets.
	kmsg.FindCoordinator: serve(0, 6, findCoordinator),
	kmsg.ListGroups:      serve(0, 5, listGroups),
	kmsg.DeleteGroups:    serve(0, 3, deleteGroups),
	kmsg.OffsetCommit:    serve(0, 10, offsetCommit),
	kmsg.OffsetFetch:     serve(0, 10, offsetFetch),
	kmsg.OffsetDelete:    serve(0, 0, offsetDelete),

	kmsg.JoinGroup:      serve(0, 9, inGroup(func(r *kmsg.JoinGroupRequest) string { return r.Group })),
	kmsg.SyncGroup:      serve(0, 5, inGroup(func(r *kmsg.SyncGroupRequest) string { return r.Group })),
	kmsg.Heartbeat:      serve(0, 4, inGroup(func(r *kmsg.HeartbeatRequest) string { return r.Group })),
	kmsg.LeaveGroup:     serve(0, 5, inGroup(func(r *kmsg.LeaveGroupRequest) string { return r.Group })),
	kmsg.DescribeGroups: serve(0, 6, describeGroups),

	kmsg.ConsumerGroupHeartbeat: serve(0, 1, consumerGroupHeartbeat),
	kmsg.ConsumerGroupDescribe:  serve(0, 1, consumerGroupDescribe),

	kmsg.ShareGroupHeartbeat:       serve(1, 1, shareGroupHeartbeat),
	kmsg.ShareGroupDescribe:        serve(1, 1, shareGroupDescribe),
	kmsg.ShareFetch:                serve(1, 2, shareFetch),
	kmsg.ShareAcknowledge:          serve(1, 2, shareAcknowledge),
	kmsg.DescribeShareGroupOffsets: serve(0, 1, describeShareGroupOffsets),
	kmsg.AlterShareGroupOffsets:    serve(0, 0, alterShareGroupOffsets),
	kmsg.DeleteShareGroupOffsets:   serve(0, 0, deleteShareGroupOffsets),

	kmsg.StreamsGroupHeartbeat: serve(0, 1, streamsGroupHeartbeat),
	kmsg.StreamsGroupDescribe:  serve(0, 1, streamsGroupDescribe),
	kmsg.StreamsGroupTopologyDescriptionUpdate: serve(0, 0,
		inGroup(func(r *kmsg.StreamsGroupTopologyDescriptionUpdateRequest) string { return r.Group })),

	// Idempotence and transactions.
	kmsg.InitProducerID:       serve(0, 5, initProducerID),
	kmsg.AddPartitionsToTxn:   serve(0, 3, addPartitionsToTxn), // later versions are for brokers
	kmsg.AddOffsetsToTxn:      serve(0, 4, addOffsetsToTxn),
	kmsg.TxnOffsetCommit:      serve(0, 6, txnOffsetCommit),
	kmsg.EndTxn:               serve(0, 5, endTxn),
	kmsg.DescribeTransactions: serve(0, 0, describeTransactions),
	kmsg.ListTransactions:     serve(0, 2, listTransactions),

	// The cluster.
	kmsg.DescribeCluster:              serve(0, 2, describeCluster),
	kmsg.DescribeQuorum:               serve(0, 2, onCluster(record.Discover)),
	kmsg.DescribeLogDirs:              serve(0, 5, describeLogDirs),
	kmsg.AlterReplicaLogDirs:          serve(0, 2, alterReplicaLogDirs),
	kmsg.ElectLeaders:                 serve(0, 2, electLeaders),
	kmsg.AlterPartitionAssignments:    serve(0, 1, alterPartitionAssignments),
	kmsg.ListPartitionReassignments:   serve(0, 0, listPartitionReassignments),
	kmsg.UpdateFeatures:               serve(0, 2, onCluster(record.Adjust)),
	kmsg.UnregisterBroker:             serve(0, 0, onCluster(record.Adjust)),
	kmsg.DescribeClientQuotas:         serve(0, 1, onCluster(record.Adjust)),
	kmsg.AlterClientQuotas:            serve(0, 1, alterClientQuotas),
	kmsg.DescribeACLs:                 serve(0, 3, onCluster(record.Adjust)), // they name topics and groups
	kmsg.CreateACLs:                   serve(0, 3, createACLs),
	kmsg.DeleteACLs:                   serve(0, 3, deleteACLs),
	kmsg.DescribeUserSCRAMCredentials: serve(0, 0, onCluster(record.Adjust)),
	kmsg.AlterUserSCRAMCredentials:    serve(0, 0, alterUserSCRAMCredentials),

	// Telemetry needs no right in Kafka either.
	kmsg.GetTelemetrySubscriptions: serve(0, 0, forward),
	kmsg.PushTelemetry:             serve(0, 0, forward),

	// A delegation token would be one of Weir's own identity at the broker.
	kmsg.CreateDelegationToken:   refused,
	kmsg.RenewDelegationToken:    refused,
	kmsg.ExpireDelegationToken:   refused,
	kmsg.DescribeDelegationToken: refused,

	// Brokers and controllers talk to each other directly.
	kmsg.LeaderAndISR:               refused,
	kmsg.StopReplica:                refused,
	kmsg.UpdateMetadata:             refused,
	kmsg.ControlledShutdown:         refused,
	kmsg.WriteTxnMarkers:            refused,
	kmsg.Vote:                       refused,
	kmsg.BeginQuorumEpoch:           refused,
	kmsg.EndQuorumEpoch:             refused,
	kmsg.AlterPartition:             refused,
	kmsg.Envelope:                   refused,
	kmsg.FetchSnapshot:              refused,
	kmsg.BrokerRegistration:         refused,
	kmsg.BrokerHeartbeat:            refused,
	kmsg.AllocateProducerIDs:        refused,
	kmsg.ControllerRegistration:     refused,
	kmsg.UnregisterController:       refused,
	kmsg.AssignReplicasToDirs:       refused,
	kmsg.AddRaftVoter:               refused,
	kmsg.RemoveRaftVoter:            refused,
	kmsg.UpdateRaftVoter:            refused,
	kmsg.InitializeShareGroupState:  refused,
	kmsg.ReadShareGroupState:        refused,
	kmsg.WriteShareGroupState:       refused,
	kmsg.DeleteShareGroupState:      refused,
	kmsg.ReadShareGroupStateSummary: refused,
}

func serve[Req kmsg.Request, Resp kmsg.Response](oldest, newest int16, handle func(*exchange, Req) (Resp, error)) api {
	return api{true, oldest, newest, func(x *exchange) (kmsg.Response, error) { return handle(x, x.request.Body.(Req)) }}
}

func forward(x *exchange, req kmsg.Request) (kmsg.Response, error) { return x.Request(x.ctx, req) }

// forwardUnless answers with the refusal, if there is one.
func forwardUnless(no *refusal, x *exchange, req kmsg.Request) (kmsg.Response, error) {
	if no != nil {
		return refuse[kmsg.Response](req, no), nil
	}
	return forward(x, req)
}

// inGroup serves a request that needs only the right to use its group.
func inGroup[Req kmsg.Request](group func(Req) string) func(*exchange, Req) (kmsg.Response, error) {
	return func(x *exchange, req Req) (kmsg.Response, error) {
		return forwardUnless(x.need(record.Use, record.Group.Named(group(req))), x, req)
	}
}

// onCluster serves a request that needs only a right on the cluster.
func onCluster(right record.Right) func(*exchange, kmsg.Request) (kmsg.Response, error) {
	return func(x *exchange, req kmsg.Request) (kmsg.Response, error) {
		return forwardUnless(x.need(right, record.TheCluster), x, req)
	}
}
