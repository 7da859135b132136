package embedded

import (
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// completeHeartbeats lets a KIP-848 heartbeat change a subscription and nothing else, as
// the gateway's do when a pattern matches a new stream. Kafka takes those; kfake ignores
// them unless they repeat what the member last said of its timeout and its partitions.
//
// kfake also leaves a member's expression out when it describes a group, and the gateway
// needs it back after a reconnect. So it is added to the names, where it matches nothing.
func completeHeartbeats(cluster *kfake.Cluster) {
	type member struct{ group, id string }
	type said struct {
		timeout int32
		pattern string
		owned   []kmsg.ConsumerGroupHeartbeatRequestTopic
	}
	members := map[member]said{} // kfake runs one control function at a time
	cluster.ControlKey(kmsg.ConsumerGroupHeartbeat.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		req := r.(*kmsg.ConsumerGroupHeartbeatRequest)
		m := member{req.Group, req.MemberID}
		last, known := members[m]
		if req.RebalanceTimeoutMillis != -1 {
			last.timeout = req.RebalanceTimeoutMillis
		}
		if req.Topics != nil {
			last.owned = req.Topics
		}
		if req.SubscribedTopicRegex != nil {
			last.pattern = *req.SubscribedTopicRegex
		}
		if req.SubscribedTopicNames != nil && last.pattern != "" {
			req.SubscribedTopicNames = append(req.SubscribedTopicNames, last.pattern)
		}
		if members[m] = last; req.MemberEpoch < 0 {
			delete(members, m)
		} else if known && req.SubscribedTopicNames != nil {
			req.RebalanceTimeoutMillis, req.Topics = last.timeout, last.owned
		}
		return nil, nil, false
	})
}
