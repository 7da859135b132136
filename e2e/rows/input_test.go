package rows

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/payload/schema/schematest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const (
	regionAndCard = `{"type": "record", "name": "Order", "fields": [{"name": "region", "type": "string"}, {"name": "card", "type": "string"}]}`
	euOrder       = "\x04eu\x081234"
	euOrderMasked = "\x04eu\x06***"

	// Read as nulls, a record would pass this filter.
	notAmerican = "restricted if mine\n" + `visible if not $value.region == "us"` + "\n" + `masks contains {"field": "card", "kind": "redact"} if mine`
)

func (s *shop) sendValues(values ...string) { s.Produce(s.owner.Client(), s.topic, values...) }

func (s *shop) read(n int) []string { return rig.Values(s.reader.Read(s.topic, n)) }

func (s *shop) framed(schema, body string) string {
	return string(schematest.Frame(s.registry.Register(s.topic+"-value", schematest.Schema{Text: schema}), []byte(body)))
}

// R2 and R3.
func TestRulesThatPartialEvaluationCannotSettleGiveOPAsAnswer(t *testing.T) {
	s := openShop(t, api.Settings{}, `
		restricted if mine
		tier(total) := "high" if { total > 100 } else := "low"
		default blocked := false
		blocked if $value.region == "us"
		visible if { copy := {k: v | some k, v in input}; not blocked with input as copy; tier($value.total) == "low" }`)
	s.sendValues(`{"region":"us","total":1}`, `{"region":"eu","total":101}`, `{"region":"eu"}`, `{"total":100.0}`)
	s.expect(s.read(1), `{"total":100.0}`)
}

// R4.
func TestAvroWithoutFramingIsWithheldWhereFramingIsExpected(t *testing.T) {
	s := openShop(t, formats(api.PayloadSettings{Format: "avro"}), notAmerican)
	s.sendValues(euOrder, s.framed(regionAndCard, euOrder))
	s.expect(s.read(1), s.framed(regionAndCard, euOrderMasked))
	s.AwaitLog("withheld", "framing")
}

// R4.
func TestAvroWithFramingIsWithheldWhereASchemaFileIsUsed(t *testing.T) {
	files := &api.Schema{Files: []api.SchemaFile{{Name: "order.avsc", Text: regionAndCard}}}
	s := openShop(t, formats(api.PayloadSettings{Format: "avro", Schema: files}), notAmerican)
	s.sendValues(s.framed(regionAndCard, euOrder), euOrder)
	s.expect(s.read(1), euOrderMasked)
	s.AwaitLog("withheld", "framing")
}

// R6.
func TestChangeCaptureSchemaWithDefaultsThatAStrictParserRejectsIsRead(t *testing.T) {
	const schema = `{"type": "record", "name": "Envelope", "fields": [
		{"name": "before", "default": null, "type": ["null", {"type": "record", "name": "Value", "fields": [
			{"name": "total", "default": 0.00, "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
			{"name": "card", "default": "none", "type": ["null", "string"]}]}]},
		{"name": "after", "default": null, "type": ["null", "Value"]},
		{"name": "op", "type": "string"}]}`
	s := openShop(t, formats(api.PayloadSettings{Format: "avro", Envelope: "debezium"}),
		"restricted if mine\nvisible if $value.total == 1.27\n"+`masks contains {"field": "card", "kind": "null"} if mine`)
	s.sendValues(s.framed(schema, "\x00\x02\x02\x7e\x02\x081234\x02c"), s.framed(schema, "\x00\x02\x02\x7f\x02\x081234\x02c"))
	s.expect(s.read(1), s.framed(schema, "\x00\x02\x02\x7f\x00\x02c"))
}

// R7.
func TestValueThatAMaskCannotEditIsWithheld(t *testing.T) {
	s := openShop(t, api.Settings{}, `masks contains {"field": "card.number", "kind": "keep_last", "n": 2} if mine`)
	s.sendValues(`card.number=1234`, `{"card":"{\"number\":\"1234\"}"}`, `{"card":{"number":["1234"]}}`, `{"card":{"number":"1234"}}`)
	s.expect(s.read(1), `{"card":{"number":"***34"}}`)
	s.AwaitLog("withheld", "cannot mask")
}

// R7.
func TestMaskOnAFormatWithNoFieldsRefusesTheRead(t *testing.T) {
	s := openShop(t, formats(api.PayloadSettings{Format: "text"}), `masks contains {"field": "card", "kind": "redact"} if mine`)
	s.sendValues(`{"card":"1234"}`)
	if records, err := s.Poll(s.reader.Client(kgo.ConsumeTopics(s.topic)), 1); len(records) > 0 || !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("got %q, %v", rig.Values(records), err)
	}
}

func TestRecordWaitsForItsSchemaAndIsNotWithheld(t *testing.T) {
	s := openShop(t, formats(api.PayloadSettings{Format: "avro"}), notAmerican)
	s.sendValues(s.framed(regionAndCard, euOrder))
	s.registry.SetDown(true)
	c := s.reader.Client(kgo.ConsumeTopics(s.topic))
	s.AwaitLog("schema is not available")
	s.registry.SetDown(false)
	var records []*kgo.Record
	for ctx := s.Context(); len(records) == 0 && ctx.Err() == nil; {
		records = c.PollFetches(ctx).Records()
	}
	s.expect(rig.Values(records), s.framed(regionAndCard, euOrderMasked))
}

func TestBatchWithARowThatItsSourceMayNotWriteIsRefusedWhole(t *testing.T) {
	s := openShop(t, api.Settings{}, "write_restricted := true\n"+`writable if $value.region == "eu"`)
	c := s.owner.Client()
	for value, want := range map[string]*kerr.Error{`{"region":"us"}`: kerr.TopicAuthorizationFailed, `{"region":"us","region":"eu"}`: kerr.InvalidRecord} {
		if answer := s.Send(c, s.topic, 0, rig.Batch(rig.Records(`{"region":"eu","n":1}`, value))); answer.ErrorCode != want.Code {
			t.Errorf("%s: got %v", value, kerr.ErrorForCode(answer.ErrorCode))
		}
	}
	s.sendValues(`{"region":"eu","n":2}`)
	s.expect(s.read(1), `{"region":"eu","n":2}`)
}

func TestDebeziumsDeleteNeedsTheRightToDelete(t *testing.T) {
	s := openShop(t, formats(api.PayloadSettings{Envelope: "debezium"}), "")
	c := s.User("feed", "insert,update stream:"+s.topic).Client()
	if answer := s.Send(c, s.topic, 0, rig.Batch(rig.Records(`{"op":"d","before":{}}`))); answer.ErrorCode != kerr.TopicAuthorizationFailed.Code {
		t.Errorf("got %v", kerr.ErrorForCode(answer.ErrorCode))
	}
	s.Produce(c, s.topic, `{"op":"u","after":{}}`)
	if op := rig.Header(s.reader.Read(s.topic, 1)[0], "weir-op"); op != "update" {
		t.Errorf("the reader is told of an %q", op)
	}
}
