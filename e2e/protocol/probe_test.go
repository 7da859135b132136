package protocol

import (
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A subject is what a request can be about.
type subject struct {
	topic, group, transaction string
	id                        [16]byte
}

// noBroker is the id in requests that would change a broker, so that none is at risk if one gets through.
const noBroker = 9999

// probes makes requests about s in every version of every API, from their field names
// alone, so that a new row of the table is probed without a word being added here.
func (s subject) probes(apis []kmsg.ApiVersionsResponseApiKey) (probes []kmsg.Request) {
	for _, api := range apis {
		key := kmsg.Key(api.ApiKey)
		if key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate {
			continue
		}
		if key == kmsg.Produce {
			api.MinVersion = 3 // as with Kafka, the older ones are offered and not served
		}
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			build := func(all bool) kmsg.Request {
				req := key.Request()
				s.fill(req, all)
				req.SetVersion(version)
				return req
			}
			empty := key.Request()
			empty.SetVersion(version)
			switch req := empty.(type) {
			case *kmsg.ProduceRequest:
				req.Acks = 1
			case *kmsg.DescribeACLsRequest: // Kafka hangs up on an empty one
				empty = everyACL(version)
			}
			probes = append(append(probes, build(false), build(true), empty), s.variants(func() kmsg.Request { return build(false) })...)
		}
	}
	return probes
}

// variants covers the fields that choose what a name stands for.
func (s subject) variants(build func() kmsg.Request) (more []kmsg.Request) {
	switch req := build().(type) {
	case *kmsg.MetadataRequest:
		req.Topics[0].Topic = nil
		if req.Version >= 10 {
			more = append(more, req)
		}
	case *kmsg.DeleteTopicsRequest:
		byName := build().(*kmsg.DeleteTopicsRequest)
		req.Topics[0].Topic, byName.Topics[0].TopicID = nil, [16]byte{}
		more = append(more, req, byName)
	case *kmsg.ProduceRequest:
		req.TransactionID = nil
		more = append(more, req)
	case *kmsg.InitProducerIDRequest:
		req.TransactionalID = nil
		more = append(more, req)
	case *kmsg.FindCoordinatorRequest:
		req.CoordinatorType, req.CoordinatorKey, req.CoordinatorKeys = 1, s.transaction, []string{s.transaction}
		more = append(more, req)
	case *kmsg.DescribeConfigsRequest:
		req.Resources = []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: s.group},
			{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"},
		}
		more = append(more, req)
	case *kmsg.IncrementalAlterConfigsRequest:
		req.Resources[0].ResourceType, req.Resources[0].ResourceName = kmsg.ConfigResourceTypeGroupConfig, s.group
		more = append(more, req)
	}
	return more
}

func everyACL(version int16) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: version, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

// fill gives every list one item and every name its value. With all, lists of topics stay null.
func (s subject) fill(message any, all bool) { s.fillField(reflect.ValueOf(message).Elem(), "", all) }

func (s subject) fillField(v reflect.Value, name string, all bool) {
	value, known := s.valueOf(name)
	switch {
	case all && name == "Topics", strings.HasSuffix(name, "Filter"), strings.HasSuffix(name, "Filters") && name != "Filters",
		slices.Contains([]string{"Cursor", "ConfigNames", "ResourceTypes", "ForgottenTopics"}, name):
	case known && reflect.TypeOf(value).ConvertibleTo(v.Type()) && (v.Kind() == reflect.String) == (reflect.TypeOf(value).Kind() == reflect.String):
		v.Set(reflect.ValueOf(value).Convert(v.Type()))
	case v.Kind() == reflect.Pointer && (known || v.Type().Elem().Kind() == reflect.Struct):
		v.Set(reflect.New(v.Type().Elem()))
		s.fillField(v.Elem(), name, all)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		s.fillField(v.Index(0), name, all)
	case v.Kind() == reflect.Bool:
		v.SetBool(strings.HasPrefix(name, "Include") && name != "IncludeDocumentation" || name == "AllowAutoTopicCreation")
	case v.Kind() == reflect.Struct:
		if d, ok := v.Addr().Interface().(interface{ Default() }); ok && name != "" {
			d.Default()
		}
		for field, value := range v.Fields() {
			if field.IsExported() {
				s.fillField(value, field.Name, all)
			}
		}
	}
}

func (s subject) valueOf(field string) (value any, known bool) {
	switch field {
	case "Topic", "TopicNames", "SubscribedTopicNames", "SourceTopics", "ResourceName":
		return s.topic, true
	case "TopicID":
		return s.id, true
	case "Group", "Groups", "GroupID", "GroupIDs", "CoordinatorKey", "CoordinatorKeys":
		return s.group, true
	case "TransactionID", "TransactionalID", "TransactionalIDs":
		return s.transaction, true
	case "ResourceType":
		return 2, true // a topic, among configs and among ACLs
	case "ResourcePatternType", "Operation", "PermissionType":
		return 3, true // literal, read and allow
	case "Records":
		return rig.Batch(rig.Records("probe")), true
	case "Acks", "EndpointType", "NumPartitions", "ReplicationFactor":
		return 1, true
	case "Count", "Offset":
		return 2, true
	case "MaxBytes", "PartitionMaxBytes", "ResponsePartitionLimit", "TimeoutMillis", "TransactionTimeoutMillis":
		return 10_000, true
	case "BrokerID":
		return noBroker, true
	case "ProtocolType":
		return "consumer", true
	}
	return nil, false
}

// onlyReads tells the probes that even an entitled user can send without changing anything.
func onlyReads(req kmsg.Request) bool {
	name := kmsg.NameForKey(req.Key())
	return strings.Contains(name, "Describe") || strings.HasPrefix(name, "List") ||
		slices.Contains([]string{"Metadata", "Fetch", "OffsetFetch", "OffsetForLeaderEpoch", "FindCoordinator"}, name)
}

// errorCodes lists every error code in a message, at any depth.
func errorCodes(v reflect.Value) (codes []int16) {
	switch v.Kind() {
	case reflect.Pointer:
		return errorCodes(v.Elem())
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() == reflect.Struct; i++ {
			codes = append(codes, errorCodes(v.Index(i))...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "ErrorCode" && value.Int() != 0 {
				codes = append(codes, int16(value.Int()))
			}
			codes = append(codes, errorCodes(value)...)
		}
	}
	return codes
}
