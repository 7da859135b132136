package rows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
)

const europeanMembers = `
restricted if mine
visible if $value.region == "eu"
reveal_hidden_keys if mine
`

type member struct {
	Email  string `json:"email"`
	Region string `json:"region"`
	Points int    `json:"points"`
}

// A change has no row before an insert, and none after a delete.
type change struct {
	Before *member           `json:"before"`
	After  *member           `json:"after"`
	Source map[string]string `json:"source"`
	Op     string            `json:"op"`
	email  string
}

// history changes a table at random, and returns its European rows at the end. The last
// change is the insert of one.
func history(t *testing.T) (changes []change, european map[string]member) {
	random := rand.New(rand.NewPCG(1, 2))
	table := map[string]*member{}
	for points := range 301 {
		c := change{email: fmt.Sprintf("m%d@example.com", random.IntN(40)), Op: "c", Source: map[string]string{"table": "members", "query": "UPDATE … 'us'"}}
		region := []string{"eu", "us"}[random.IntN(2)]
		if points == 300 {
			c.email, region = "last@example.com", "eu"
		}
		if c.Before, c.After = table[c.email], (&member{c.email, region, points}); c.Before != nil {
			if c.Op = "u"; random.IntN(3) == 0 {
				c.Op, c.After = "d", nil
			}
		}
		changes, table[c.email] = append(changes, c), c.After
	}
	european = map[string]member{}
	for email, row := range table {
		if row != nil && row.Region == "eu" {
			european[email] = *row
		}
	}
	if len(european) < 5 || len(european) > len(table)-5 {
		t.Fatalf("%d of %d rows are European, which tests little", len(european), len(table))
	}
	return changes, european
}

func encode(v any) []byte {
	text, _ := json.Marshal(v) // plain data cannot fail
	return text
}

// readHistory returns what the reader gets, which must hold nothing of a hidden row.
func (s *shop) readHistory() (records []*kgo.Record) {
	c := s.reader.Client(kgo.ConsumeTopics(s.topic))
	for len(records) == 0 || !strings.Contains(string(records[len(records)-1].Key), "last@") {
		more, err := s.Poll(c, 1)
		s.Must(err)
		records = append(records, more...)
	}
	for _, r := range records {
		if text := fmt.Sprintf("%s %s", r.Value, r.Headers); strings.Contains(text, `"us"`) || strings.Contains(text, "'us'") {
			s.t.Fatalf("offset %d shows a hidden row: %s", r.Offset, text)
		}
	}
	return records
}

func (s *shop) expectTable(got, want map[string]member) {
	s.t.Helper()
	if !maps.Equal(got, want) {
		s.t.Errorf("the reader's table is\n%v\nand the source's, filtered, is\n%v", got, want)
	}
}

func apply(table map[string]member, email string, row *member) {
	if delete(table, email); row != nil {
		table[email] = *row
	}
}

func TestTableFromAFilteredCompactedStreamEqualsTheFilteredSourceTable(t *testing.T) {
	s := openShop(t, api.Settings{Compacted: new(true)}, europeanMembers)
	changes, want := history(t)
	var records []*kgo.Record
	for _, c := range changes {
		r := &kgo.Record{Key: []byte(c.email)}
		if c.After != nil {
			r.Value, r.Headers = encode(c.After), []kgo.RecordHeader{{Key: "region", Value: encode(c.After.Region)}}
		}
		records = append(records, r)
	}
	s.Must(s.send(records...))

	table := map[string]member{}
	for _, r := range s.readHistory() {
		var row *member
		if r.Value != nil {
			s.Must(json.Unmarshal(r.Value, &row))
		}
		apply(table, string(r.Key), row)
	}
	s.expectTable(table, want)
}

type wrapped[T any] struct {
	Schema  struct{} `json:"schema"`
	Payload T        `json:"payload"`
}

func TestTableFromFilteredDebeziumJSONEqualsTheFilteredSourceTable(t *testing.T) {
	s := openShop(t, formats(api.PayloadSettings{Envelope: "debezium"}), europeanMembers)
	changes, want := history(t)
	var records []*kgo.Record
	for _, c := range changes {
		key := encode(wrapped[map[string]string]{Payload: map[string]string{"email": c.email}})
		if records = append(records, &kgo.Record{Key: key, Value: encode(wrapped[change]{Payload: c})}); c.After == nil {
			records = append(records, &kgo.Record{Key: key})
		}
	}
	s.Must(s.send(records...))

	table := map[string]member{}
	for _, r := range s.readHistory() {
		var key wrapped[member]
		var value wrapped[change]
		if s.Must(json.Unmarshal(r.Key, &key)); r.Value != nil {
			s.Must(json.Unmarshal(r.Value, &value))
		}
		apply(table, key.Payload.Email, value.Payload.After)
	}
	s.expectTable(table, want)
}

func TestTableFromFilteredDebeziumAvroEqualsTheFilteredSourceTableUnderPseudonyms(t *testing.T) {
	s := openShop(t, formats(api.PayloadSettings{Format: "avro", Envelope: "debezium"}), europeanMembers+`masks contains {"field": "email", "kind": "hash"} if mine`)
	type record struct {
		Key   map[string]string `json:"key"`
		Value *change           `json:"value"`
	}
	changes, european := history(t)
	var lines []string
	for _, c := range changes {
		key := map[string]string{"email": c.email}
		if lines = append(lines, string(encode(record{key, &c}))); c.After == nil {
			lines = append(lines, string(encode(record{key, nil})))
		}
	}
	schemas := []string{"member.avsc", "member-key.avsc"}
	s.confluent(s.owner, "produce", schemas, lines...)

	table := map[string]member{}
	for _, line := range s.confluent(s.reader, "consume", schemas) {
		r := record{Value: new(change)}
		if s.Must(json.Unmarshal([]byte(line), &r)); strings.Contains(line, "example.com") || strings.Contains(line, `"us"`) || strings.Contains(line, "'us'") {
			t.Fatalf("the reader got %s", line)
		}
		apply(table, r.Key["email"], cmp.Or(r.Value, new(change)).After)
	}
	// No two rows have the same points, which so tell whose a pseudonym is.
	want := map[string]member{}
	for _, row := range european {
		for pseudonym, got := range table {
			if got.Points == row.Points {
				row.Email = pseudonym
			}
		}
		want[row.Email] = row
	}
	s.expectTable(table, want)
}
