package catalog

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// Shards is how many parts the queries are divided into. One replica at a time runs each.
const Shards = 16

// Limits on one query, and on the vocabulary.
const (
	MaxVariableBytes = 256 << 10
	MaxContentBytes  = 64 << 10
	maxWords         = 4096
)

// A Query is a continuous query, a sink or an action. It is kept as it was written, and planned where it runs.
type Query struct {
	Name    string    `json:"name"`
	ID      record.ID `json:"id"`
	Created time.Time `json:"created"`
	Shard   int       `json:"shard"`
	// Parallelism, unless it is 0, is how many parts run at once. Those of the bundled engine are in
	// Shard and the shards after it, and take the partitions in turn.
	Parallelism int `json:"parallelism,omitempty"`
	// SplitUnasked says that it has several parts by Weir's choice.
	SplitUnasked bool `json:"split_unasked,omitempty"`
	// Engine names the engine that runs it as Job. It is empty for the bundled one.
	Engine string `json:"engine,omitempty"`
	Job    Job    `json:"job,omitzero"`
	// Version goes up with every change.
	Version int `json:"version"`
	Definition

	// Owner is the session whose rights the query has, as it was at LoggedIn.
	Owner    record.Identity `json:"owner"`
	OwnerID  record.ID       `json:"owner_id"`
	LoggedIn time.Time       `json:"logged_in"`

	// Results, Errors and Late are the streams that it writes. Late may be empty, and a sink's webhook has no Results.
	Results Output `json:"results,omitzero"`
	Errors  Output `json:"errors"`
	Late    Output `json:"late,omitzero"`
	// Reads names the streams that the text names, so that a cycle is found without planning.
	Reads []string `json:"reads,omitempty"`
	// Seeks says that it also finds streams by their content.
	Seeks bool `json:"seeks,omitempty"`
	// From has, for the streams that it does not read from their beginning, an offset for each partition.
	From map[record.ID][]int64 `json:"from,omitempty"`
	// Traces has each result that is made of one event carry that event's trace headers.
	Traces bool `json:"traces,omitempty"`
	// FromHistory has it read the histories of the streams that have one, and then go on in Kafka.
	FromHistory bool `json:"from_history,omitempty"`

	// Sink says that it takes the results of other queries, and gives them to Results or to Webhook.
	Sink    bool   `json:"sink,omitempty"`
	Webhook string `json:"webhook,omitempty"`

	Action *Action `json:"action,omitempty"`
	// Claims are those that actions have on its variables.
	Claims map[string]Claim `json:"claims,omitempty"`

	// Deploys is set if its text is a model's. Quiet then has, by stream, the offsets before which it only learns.
	Deploys *Deployment           `json:"deploys,omitempty"`
	Quiet   map[record.ID][]int64 `json:"quiet,omitempty"`
}

// claimsLast is how long a query keeps the roles and attributes that an identity provider gave its owner.
const claimsLast = 7 * 24 * time.Hour

// Lapsed says why the login that the query runs under no longer stands.
func (q *Query) Lapsed(s *State, now time.Time) error {
	const hint = "\nhint: its owner can go on with \"weir query alter NAME --resume\""
	switch user := s.Users[q.Owner.Name]; {
	case user == nil || user.ID != q.OwnerID:
		return errors.New("its owner was dropped")
	case !user.Compromised.IsZero() && !q.LoggedIn.After(user.Compromised):
		return errors.New("its owner's credentials were declared stolen after it was written" + hint)
	case (len(q.Owner.ClaimedRoles) > 0 || len(q.Owner.Attributes) > 0) && now.Sub(q.LoggedIn) > claimsLast:
		return errors.New("what the identity provider said of its owner is more than a week old" + hint)
	}
	return nil
}

// A Definition is all that a query's plan depends on.
type Definition struct {
	Text string `json:"text"`
	// Schemas are the declarations of the streams that the text names, as they were when it was written.
	Schemas map[string]string `json:"schemas,omitempty"`
	// Variables have their values under "name" or "name[key]". Types are those of the undeclared ones.
	Variables map[string]string `json:"variables,omitempty"`
	Types     map[string]string `json:"types,omitempty"`
	// Replays goes up each time that the query is to forget its state and read its streams again.
	Replays int `json:"replays,omitempty"`
	// Offload never changes its results.
	Offload Offload `json:"offload,omitzero"`
}

// An Output is a stream that a query writes. One made again under the name is another.
type Output struct {
	Name string    `json:"name"`
	ID   record.ID `json:"id"`
}

// In returns the stream, or nil if it is gone.
func (o Output) In(s *State) *Stream {
	if stream := s.Streams[o.Name]; stream != nil && stream.ID == o.ID {
		return stream
	}
	return nil
}

// Outputs lists the streams that the query writes.
func (q *Query) Outputs() (outputs []Output) {
	for _, o := range []Output{q.Results, q.Errors, q.Late} {
		if o.Name != "" {
			outputs = append(outputs, o)
		}
	}
	return outputs
}

// Parts is how many shards have a part of the query.
func (q *Query) Parts() int {
	if q.Engine != "" {
		return 0
	}
	return max(q.Parallelism, 1)
}

// PartIn returns which of the query's parts a shard runs, if any.
func (q *Query) PartIn(shard int) (part int, ok bool) {
	part = (shard - q.Shard + Shards) % Shards
	return part, part < q.Parts()
}

// A Derivation says what queries write to a stream. Nobody else writes to such a stream.
type Derivation string

// The derivations.
const (
	Results  Derivation = "results"
	Rejected Derivation = "rejected" // errors and late events
	Sunk     Derivation = "sink"
	Deeds    Derivation = "deeds" // the record of an action
	Audited  Derivation = "audit"
)

// A Vocabulary is what the matchmakers know besides the usual units.
type Vocabulary struct {
	// Synonyms are sets of field names with one meaning.
	Synonyms [][]string `json:"synonyms,omitempty"`
	// Units are definitions, such as "furlong = 201.168 m".
	Units []string `json:"units,omitempty"`
}

func (s *State) checkQuery(q *Query) error {
	if err := CheckName(record.Query.Named(q.Name)); err != nil {
		return err
	}
	size := 0
	for name, value := range q.Variables {
		size += len(name) + len(value)
	}
	switch {
	case q.ID == record.ID{} || q.Version < 1 || q.Shard < 0 || q.Shard >= Shards || q.Parts() > Shards:
		return fmt.Errorf("the query %q has no id, version or shard", q.Name)
	case size > MaxVariableBytes:
		return fmt.Errorf("the variables take %d bytes, and the limit is %d\nhint: keep so many values in a stream, and join it", size, MaxVariableBytes)
	case q.Action != nil && q.Action.Check() != nil:
		return q.Action.Check()
	case q.Offload.Check() != nil:
		return q.Offload.Check()
	}
	return s.checkExists(record.User.Named(q.Owner.Name))
}

func checkVocabulary(v *Vocabulary) error {
	words := len(v.Units)
	for _, set := range v.Synonyms {
		words += len(set)
	}
	if words > maxWords {
		return fmt.Errorf("the vocabulary has %d synonyms and units, and the limit is %d", words, maxWords)
	}
	return nil
}

// CheckSetting says why a setting of the stream's topic must stay as it is. Queries of several users
// commit together, so none may have a topic that refuses its records.
func (s *Stream) CheckSetting(key string) error {
	if s.Derived != "" && key != "retention.ms" && key != "retention.bytes" {
		return errors.New("of a stream that queries write, only retention.ms and retention.bytes can be set")
	}
	return nil
}

func checkDerived(old, stream *Stream) error {
	switch {
	case len(stream.Content) > MaxContentBytes:
		return fmt.Errorf("the content of %q takes %d bytes, and the limit is %d", stream.Name, len(stream.Content), MaxContentBytes)
	case stream.Derived != "" && (stream.Seal != SealRecord || stream.RequireSignatures || stream.Payload.Values() != JSON || stream.Payload.Envelope != ""):
		return errors.New("a stream that queries write is JSON, sealed by record, and not signed")
	case stream.Derived != "" && old != nil && old.ID == stream.ID && (old.Compacted != stream.Compacted || old.SealKeys != stream.SealKeys || stream.Subject != ""):
		return errors.New("its queries decide whether such a stream is compacted, and how it is sealed")
	}
	return nil
}
