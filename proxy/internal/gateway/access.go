package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// deniedAs is the error with which Kafka's own ACLs deny each kind of object.
var deniedAs = map[record.Kind]*kerr.Error{
	record.Stream:      kerr.TopicAuthorizationFailed,
	record.Group:       kerr.GroupAuthorizationFailed,
	record.Transaction: kerr.TransactionalIDAuthorizationFailed,
	record.Cluster:     kerr.ClusterAuthorizationFailed,
}

var (
	unknownTopic   = &refusal{code: kerr.UnknownTopicOrPartition}
	unknownTopicID = &refusal{code: kerr.UnknownTopicID}
)

// maxReported is how many denials of one request are reported each by itself.
const maxReported = 100

// reportRest sums up the denials that need left out.
func (x *exchange) reportRest() {
	if rest := x.denials - maxReported; rest > 0 {
		x.cfg.Events(record.Event{Kind: record.Denied, Peer: x.caller.Peer, Reason: fmt.Sprintf("and %d more in the same request", rest)}.By(x.caller.Principal))
	}
}

// maxName bounds the names that reach policy, and its cache. Kafka's topic names are shorter.
const maxName = 1024

func (x *exchange) decide(right record.Right, object record.Object) record.Decision {
	if len(object.Name) > maxName {
		return record.Decision{Reason: "the name is too long"}
	}
	return x.cfg.Policy.Allow(x.caller.Principal, right, object)
}

// may answers without reporting: it is for leaving things out of lists.
// Observing a stream never widens the scope of a token.
func (x *exchange) may(right record.Right, object record.Object) bool {
	if s := x.state.Streams[object.Name]; object.Kind == record.Stream && s != nil && s.Waives(right) && len(x.caller.Principal.Scope) == 0 {
		return true
	}
	return x.decide(right, object).Allowed
}

// need reports a denial, and returns it.
func (x *exchange) need(right record.Right, object record.Object) *refusal {
	decision := x.decide(right, object)
	if decision.Allowed {
		if right == record.Adjust {
			x.auditAdjustment()
		}
		return nil
	}
	event := record.Event{Kind: record.Denied, Peer: x.caller.Peer, Right: right, Object: object, Reason: decision.Reason}.By(x.caller.Principal)
	event.Object.Name = object.Name[:min(len(object.Name), maxName)] // only here: a cut name could be one that is allowed
	if x.may(right, object) {
		event.Kind = record.WouldDeny
		x.cfg.Events(event)
		return nil
	}
	if x.denials++; x.denials <= maxReported {
		x.cfg.Events(event)
	}
	if x.isJobsReader() && object.Kind == record.Stream {
		return unknownTopic
	}
	return &refusal{deniedAs[object.Kind], decision.Reason}
}

// A topicRef names a topic as requests do: by name or, in newer versions, by id alone.
type topicRef struct {
	name string
	id   record.ID
}

func named(name string) topicRef { return topicRef{name: name} }

func (t topicRef) byID() bool { return t.name == "" && t.id != record.ID{} }

// lookUp takes a view whose base is gone for absent.
func (x *exchange) lookUp(t topicRef) (stream *catalog.Stream) {
	if t.byID() {
		stream = x.state.StreamByTopicID(t.id)
	} else {
		stream = x.state.Streams[t.name]
	}
	if x.state.Base(stream) == nil {
		return nil
	}
	return stream
}

// find returns the stream behind a topic, whatever the caller may do with it. A topic
// that is not attached looks absent. As with Kafka's ACLs, whoever may not discover a
// name gets the same denial whether or not it exists.
func (x *exchange) find(right record.Right, t topicRef) (*catalog.Stream, *refusal) {
	stream := x.lookUp(t)
	switch {
	case t.byID() && stream == nil:
		return nil, unknownTopicID
	case t.byID() && !x.may(record.Discover, record.Stream.Named(stream.Name)):
		x.need(right, record.Stream.Named(stream.Name))
		return nil, &refusal{code: kerr.TopicAuthorizationFailed} // the reason would name it
	case !t.byID() && !x.may(record.Discover, record.Stream.Named(t.name)):
		if no := x.need(right, record.Stream.Named(t.name)); no != nil {
			return nil, no
		}
		return nil, unknownTopic
	case stream == nil:
		return nil, unknownTopic
	case stream.View != nil && changesTopic(right):
		return nil, cmp.Or(x.need(right, record.Stream.Named(stream.Name)), readOnlyView)
	}
	return stream, nil
}

// needStream is find, for a caller who must hold the right.
func (x *exchange) needStream(right record.Right, t topicRef) *refusal {
	stream, no := x.find(right, t)
	if no != nil {
		return no
	}
	return x.need(right, record.Stream.Named(stream.Name))
}

// needChange is needStream, for a request that changes the topic itself.
func (x *exchange) needChange(right record.Right, t topicRef) *refusal {
	if no := x.needStream(right, t); no != nil || t.byID() {
		return no
	}
	return x.needSameTopic(x.lookUp(t))
}

// needWrite is for requests that precede a write, whose operations are not known yet.
func (x *exchange) needWrite(t topicRef) *refusal {
	if stream := x.lookUp(t); stream != nil && stream.View == nil && x.mayWrite(stream.Name) {
		return nil
	}
	return x.needStream(record.Insert, t)
}

func (x *exchange) mayWrite(name string) bool {
	stream := record.Stream.Named(name)
	return x.may(record.Insert, stream) || x.may(record.Update, stream) || x.may(record.Delete, stream)
}

// sees reports whether a topic is part of the caller's view of the cluster.
func (x *exchange) sees(t topicRef) bool {
	stream := x.lookUp(t)
	return stream != nil && x.may(record.Discover, record.Stream.Named(stream.Name))
}

// seenNames keeps the topics that the caller sees.
func (x *exchange) seenNames(topics []string) []string {
	return keep(topics, func(name *string) bool { return x.sees(named(*name)) })
}

// allSeen lists the caller's view, in order.
func (x *exchange) allSeen() []string {
	names := []string{}
	for name := range x.state.Streams {
		if x.sees(named(name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// needNames is for subscriptions, which may name topics that do not exist yet.
func (x *exchange) needNames(topics []string) *refusal {
	for _, name := range topics {
		if no := x.need(record.Discover, record.Stream.Named(name)); no != nil {
			return no
		}
	}
	return nil
}

// operationsOn are the rights that stand for each of Kafka's ACL operations.
var operationsOn = map[record.Kind]map[kmsg.ACLOperation]record.Right{
	record.Stream: {
		kmsg.ACLOperationRead: record.Read, kmsg.ACLOperationWrite: record.Insert, kmsg.ACLOperationCreate: record.Create,
		kmsg.ACLOperationDelete: record.Drop, kmsg.ACLOperationAlter: record.Alter, kmsg.ACLOperationDescribe: record.Discover,
		kmsg.ACLOperationDescribeConfigs: record.Discover, kmsg.ACLOperationAlterConfigs: record.Alter,
	},
	record.Group: {
		kmsg.ACLOperationRead: record.Use, kmsg.ACLOperationDelete: record.Drop, kmsg.ACLOperationDescribe: record.Discover,
		kmsg.ACLOperationDescribeConfigs: record.Discover, kmsg.ACLOperationAlterConfigs: record.Alter,
	},
	record.Cluster: {
		kmsg.ACLOperationAlter: record.Adjust, kmsg.ACLOperationDescribe: record.Discover,
		kmsg.ACLOperationDescribeConfigs: record.Discover, kmsg.ACLOperationAlterConfigs: record.Adjust,
	},
}

// notAsked is what the authorized operations hold when a request did not ask for them.
const notAsked = -1 << 31

// restate replaces the broker's list of what Weir may do to an object with what the caller may.
func (x *exchange) restate(operations *int32, asked bool, object record.Object) {
	if *operations = notAsked; !asked {
		return
	}
	*operations = 0
	view := object.Kind == record.Stream && x.isView(named(object.Name))
	for operation, right := range operationsOn[object.Kind] {
		if x.may(right, object) && (!view || !changesTopic(right)) {
			*operations |= 1 << operation
		}
	}
}
