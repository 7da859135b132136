package differential

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/weirtest"
)

const timeout = 30_000

var operations = []struct {
	weight int
	run    func(*side)
}{
	{3, (*side).createTopic}, {1, (*side).deleteTopic}, {1, (*side).addPartitions}, {2, (*side).alterConfigs}, {2, (*side).metadata},
	{10, (*side).producePlainly}, {12, (*side).produceInSequence}, {14, (*side).produceInTransaction}, {6, (*side).endTransaction},
	{1, (*side).restartProducer}, {4, (*side).produceMalformed}, {24, (*side).fetch}, {5, (*side).listOffsets}, {2, (*side).deleteRecords},
	{4, (*side).commitOffsets}, {2, (*side).commitInTransaction}, {4, (*side).fetchOffsets}, {6, (*side).useGroup},
}

// step carries out one operation, and returns what was said.
func (s *side) step() []exchange {
	s.exchanges = nil
	if len(s.topics) == 0 {
		s.createTopic()
		return s.exchanges
	}
	var weighted []func(*side)
	for _, op := range operations {
		weighted = append(weighted, slices.Repeat([]func(*side){op.run}, op.weight)...)
	}
	pick(s, weighted...)(s)
	return s.exchanges
}

// A topic is what a side knows of one.
type topic struct {
	name       string
	id         [16]byte
	partitions int32
	ends       map[int32]int64
}

func (s *side) topicName() string { return s.prefix + pick(s, "a", "b", "c") }

func (s *side) invalid(name string) string {
	if !s.onKafka { // the embedded broker takes any name
		return name
	}
	return name + pick(s, " with a space", "/", "*", "é", strings.Repeat("x", 250))
}

// partition is mostly one that exists.
func (s *side) partition() (*topic, int32) {
	if s.rarely() && s.IntN(2) == 0 {
		return &topic{name: s.prefix + "absent", id: [16]byte{7, 7}, partitions: 1, ends: map[int32]int64{}}, 0
	}
	t, partition := s.existingPartition()
	if s.rarely() && s.IntN(2) == 0 {
		return t, pick(s, t.partitions, -1)
	}
	return t, partition
}

func (s *side) existingPartition() (*topic, int32) {
	t := s.topics[pick(s, slices.Sorted(maps.Keys(s.topics))...)]
	return t, s.Int32N(t.partitions)
}

// refresh compares a topic's metadata, and remembers it.
func (s *side) refresh(name string) {
	s.referee.awaitMetadata()
	got := ask(s, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).Topics[0]
	if got.ErrorCode != 0 {
		delete(s.topics, name)
		return
	}
	if s.topics[name] == nil {
		s.topics[name] = &topic{name: name, id: got.TopicID, ends: map[int32]int64{}}
		s.adopt(name)
	}
	s.topics[name].partitions = int32(len(got.Partitions))
}

func (s *side) setting() (string, *string) {
	setting := pick(s, [2]string{"cleanup.policy", "compact"}, [2]string{"cleanup.policy", "delete"}, [2]string{"retention.ms", "-1"},
		[2]string{"compression.type", "gzip"}, [2]string{"retention.ms", "soon"}, [2]string{"no.such.setting", "1"})
	return setting[0], &setting[1]
}

func (s *side) createTopic() {
	t := kmsg.CreateTopicsRequestTopic{Topic: s.topicName(), NumPartitions: 1 + s.Int32N(2), ReplicationFactor: 1}
	switch s.IntN(10) {
	case 0:
		t.Topic = s.invalid(t.Topic)
	case 1:
		t.NumPartitions = 0
	case 2:
		t.ReplicationFactor = 2
	case 3, 4:
		name, value := s.setting()
		t.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: name, Value: value}}
	case 5, 6:
		s.createOnFirstUse(t.Topic)
		return
	}
	ask(s, &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{t}, TimeoutMillis: timeout, ValidateOnly: s.rarely()})
	s.refresh(t.Topic)
}

func (s *side) createOnFirstUse(name string) {
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}, AllowAutoTopicCreation: true}
	weirtest.Eventually(s.t, "a topic to be created on first use", func() bool { return len(errorCodes(s.send(req))) == 0 })
	s.refresh(name)
}

func (s *side) deleteTopic() {
	t, _ := s.partition()
	which := pick(s, kmsg.DeleteTopicsRequestTopic{Topic: &t.name}, kmsg.DeleteTopicsRequestTopic{TopicID: t.id})
	if !s.onKafka && s.topics[t.name] == nil { // the embedded broker names an unknown id "", and Kafka null
		which = kmsg.DeleteTopicsRequestTopic{Topic: &t.name}
	}
	ask(s, &kmsg.DeleteTopicsRequest{TopicNames: []string{t.name}, Topics: []kmsg.DeleteTopicsRequestTopic{which}, TimeoutMillis: timeout})
	s.refresh(t.name)
}

func (s *side) addPartitions() {
	t, _ := s.partition()
	ask(s, &kmsg.CreatePartitionsRequest{
		Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: t.name, Count: 1 + s.Int32N(3)}}, TimeoutMillis: timeout, ValidateOnly: s.rarely(),
	})
	s.refresh(t.name)
}

func (s *side) alterConfigs() {
	t, _ := s.partition()
	name, value := s.setting()
	for s.neverCompacts && *value == "compact" {
		name, value = s.setting()
	}
	if s.versions.HasKey(kmsg.IncrementalAlterConfigs.Int16()) && s.IntN(3) > 0 {
		op := pick(s, kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpDelete)
		ask(s, &kmsg.IncrementalAlterConfigsRequest{ValidateOnly: s.rarely(), Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Op: op, Value: value}},
		}}})
	} else {
		ask(s, &kmsg.AlterConfigsRequest{ValidateOnly: s.rarely(), Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.name, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: name, Value: value}},
		}}})
	}
	s.referee.awaitMetadata()
	ask(s, &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.name, ConfigNames: []string{"cleanup.policy", "retention.ms", "compression.type"},
	}}})
}

func (s *side) metadata() {
	t, _ := s.partition()
	if s.version(kmsg.Metadata) >= 12 && s.IntN(2) == 0 {
		ask(s, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: t.id}}})
		return
	}
	other := pick(s, s.topicName(), s.invalid(s.topicName()))
	ask(s, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &t.name}, {Topic: &other}}})
}
