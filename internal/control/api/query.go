package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/record/progress"
)

// maxRunLine is above the largest row that a run can give.
const maxRunLine = 256 << 20

// A Query is a continuous query, a sink or an action.
type Query struct {
	Name    string    `json:"name"`
	Owner   string    `json:"owner"`
	Created time.Time `json:"created"`
	Version int       `json:"version"`
	// Results, Errors and Late are the streams that it writes.
	Results     string `json:"results,omitempty"`
	Errors      string `json:"errors"`
	Late        string `json:"late,omitempty"`
	Sink        bool   `json:"sink,omitempty"`
	FromHistory bool   `json:"from_history,omitempty"`
	Traces      bool   `json:"traces,omitempty"`
	// Engine is empty for the bundled one.
	Engine      string      `json:"engine,omitempty"`
	Parallelism int         `json:"parallelism"`
	Action      *Action     `json:"action,omitempty"`
	Deploys     *Deployment `json:"deploys,omitempty"`
	Offload     *Offload    `json:"offload,omitempty"`
	// Webhook is shown whole to its owner alone.
	Webhook string          `json:"webhook,omitempty"`
	Status  progress.Status `json:"status"`
}

// Offload lets a query that has fallen behind send some of its events, encrypted, to a worker.
// What is left out has its default, or in an alteration stays as it is.
type Offload struct {
	// Worker is a name in the gateway's config.
	Worker string `json:"worker,omitempty"`
	// It begins once latency has been over Objective for Tolerance. They are written like "500ms".
	Objective string `json:"objective,omitempty"`
	Tolerance string `json:"tolerance,omitempty"`
	// MaxShare is the most of the events that may go.
	MaxShare *float64 `json:"max_share,omitempty"`
	// Parameters are "small", "medium", "large" or "auto".
	Parameters string `json:"parameters,omitempty"`
	// Force offloads even where that does not pay.
	Force *bool `json:"force,omitempty"`
}

// A QueryDetail is a query with its definition. For a text that begins with EXPLAIN it has only Plan.
type QueryDetail struct {
	Query
	Outcome
	Text      string            `json:"text,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`
	// Schemas are those of the streams that it names, as it reads them.
	Schemas map[string]string `json:"schemas,omitempty"`
	Plan    string            `json:"plan,omitempty"`
}

// CreateQuery asks for a query, whose results are a stream of its name.
type CreateQuery struct {
	Name string `json:"name"`
	// Text is SQL, or boxes and arrows in YAML.
	Text string `json:"text"`
	// Variables have their values under "name" or "name[key]".
	Variables map[string]string `json:"variables,omitempty"`
	// FromNow leaves out what the streams hold already.
	FromNow bool `json:"from_now,omitempty"`
	// FromHistory begins with the streams' histories.
	FromHistory bool `json:"from_history,omitempty"`
	// KeepLate writes late events to the stream NAME.late. They are counted either way.
	KeepLate bool `json:"keep_late,omitempty"`
	// Traces passes an event's trace headers on to the results that are made of it alone.
	Traces bool `json:"traces,omitempty"`
	// Engine names one in the gateway's config, in place of the bundled one.
	Engine string `json:"engine,omitempty"`
	// Parallelism is how many parts run at once. With 0, Weir chooses.
	Parallelism int     `json:"parallelism,omitempty"`
	Offload     Offload `json:"offload,omitzero"`
}

// CreateSink asks for a sink: a stream of its name, or a webhook.
type CreateSink struct {
	Name string `json:"name"`
	// Takes is the content, as in "[value: Number IN Celsius]".
	Takes string `json:"takes"`
	// From is a pattern for the names of the results that it takes. Empty means all.
	From    string `json:"from,omitempty"`
	Webhook string `json:"webhook,omitempty"`
	FromNow bool   `json:"from_now,omitempty"`
}

// AlterQuery makes a new version of a query. A query that was stopped goes on with it.
type AlterQuery struct {
	Text      string            `json:"text,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`
	Unset     []string          `json:"unset,omitempty"`
	// Resume, from the owner, also has the query run under the present login.
	Resume bool `json:"resume,omitempty"`
	// Offload, like a text, is only the owner's to change. Whoever may alter the query may end it with NoOffload.
	Offload   Offload `json:"offload,omitzero"`
	NoOffload bool    `json:"no_offload,omitempty"`
}

// RunQuery asks for a query that lasts as long as the request.
type RunQuery struct {
	Text      string            `json:"text"`
	Variables map[string]string `json:"variables,omitempty"`
	FromNow   bool              `json:"from_now,omitempty"`
	// FromHistory begins with the streams' histories.
	FromHistory bool `json:"from_history,omitempty"`
	// UntilEnd reads what the streams hold now, and gives the final result.
	UntilEnd bool    `json:"until_end,omitempty"`
	Offload  Offload `json:"offload,omitzero"`
}

// A RunLine is one line of a run's answer. The first has Columns, or for EXPLAIN Plan, and the
// last has End or Error. An empty line only shows that the run goes on.
type RunLine struct {
	Columns []string `json:"columns,omitempty"`
	// Content declares the columns, with their types.
	Content string `json:"content,omitempty"`
	// Changes says that rows may be retracted.
	Changes  bool     `json:"changes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Plan     string   `json:"plan,omitempty"`

	Row      json.RawMessage `json:"row,omitempty"`
	Retract  json.RawMessage `json:"retract,omitempty"`
	Rejected *Rejection      `json:"rejected,omitempty"`
	Late     *Rejection      `json:"late,omitempty"`

	End   bool   `json:"end,omitempty"`
	Error *Error `json:"error,omitempty"`
}

// A Rejection is an event or a row that a query left out.
type Rejection struct {
	Error     string `json:"error"`
	Hint      string `json:"hint,omitempty"`
	Stream    string `json:"stream,omitempty"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// A Box is one operator of a query's plan. The last gives the results.
type Box struct {
	Kind string `json:"kind"`
	// Text is for the query's owner alone.
	Text string `json:"text,omitempty"`
	// Inputs are the places of earlier boxes in the list.
	Inputs []int `json:"inputs,omitempty"`
}

// Inferred is a proposal for a stream's content.
type Inferred struct {
	Content string `json:"content"`
	Events  int    `json:"events"`
}

// A Vocabulary is the synonyms and units that the matchmakers know, besides the usual units.
type Vocabulary struct {
	Synonyms [][]string `json:"synonyms"`
	Units    []string   `json:"units"`
}

// AlterVocabulary adds a set of synonyms, defines a unit, or drops a word.
type AlterVocabulary struct {
	Synonyms []string `json:"synonyms,omitempty"`
	Unit     string   `json:"unit,omitempty"`
	Drop     string   `json:"drop,omitempty"`
}

// Queries lists the queries and sinks that the caller may discover.
func (c *Client) Queries(ctx context.Context) ([]Query, error) {
	return call[[]Query](ctx, c, http.MethodGet, "queries", nil)
}

// Query describes one query or sink.
func (c *Client) Query(ctx context.Context, name string) (QueryDetail, error) {
	return call[QueryDetail](ctx, c, http.MethodGet, "queries/"+escape(name), nil)
}

// Boxes describes a query's plan.
func (c *Client) Boxes(ctx context.Context, name string) ([]Box, error) {
	return call[[]Box](ctx, c, http.MethodGet, "queries/"+escape(name)+"/boxes", nil)
}

// CreateQuery stores a query, which starts soon after.
func (c *Client) CreateQuery(ctx context.Context, req CreateQuery) (QueryDetail, error) {
	return call[QueryDetail](ctx, c, http.MethodPost, "queries", req)
}

// CreateSink stores a sink. It is shown, resumed and dropped as a query is.
func (c *Client) CreateSink(ctx context.Context, req CreateSink) (QueryDetail, error) {
	return call[QueryDetail](ctx, c, http.MethodPost, "sinks", req)
}

// AlterQuery returns once the new version runs, or else with a warning.
func (c *Client) AlterQuery(ctx context.Context, name string, req AlterQuery) (QueryDetail, error) {
	return call[QueryDetail](ctx, c, http.MethodPatch, "queries/"+escape(name), req)
}

// DropQuery deletes a query and, unless they are to be kept, the streams that only it writes.
func (c *Client) DropQuery(ctx context.Context, name string, keepResults bool) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, fmt.Sprintf("queries/%s?keep_results=%t", escape(name), keepResults), nil)
}

// RunQuery calls visit for each line but the last. More says that another has arrived already.
func (c *Client) RunQuery(ctx context.Context, req RunQuery, visit func(line *RunLine, more bool) error) error {
	body, err := c.send(ctx, http.MethodPost, "runs", req)
	if err != nil {
		return err
	}
	defer body.Close()
	lines, more := bufio.NewScanner(body), false
	lines.Buffer(make([]byte, 64<<10), maxRunLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		taken, line, err := bufio.ScanLines(data, atEOF)
		more = taken < len(data)
		return taken, line, err
	})
	for lines.Scan() {
		var line RunLine
		if len(lines.Bytes()) > 0 && json.Unmarshal(lines.Bytes(), &line) != nil {
			break
		}
		switch {
		case line.Error != nil:
			return line.Error
		case line.End:
			return nil
		}
		if err := visit(&line, more); err != nil {
			return err
		}
	}
	return errors.Join(errors.New("the gateway's answer was cut short, so the result is not whole"), lines.Err())
}

// Infer proposes a stream's content from the events that the caller can see.
func (c *Client) Infer(ctx context.Context, stream string) (Inferred, error) {
	return call[Inferred](ctx, c, http.MethodGet, "streams/"+escape(stream)+"/inferred", nil)
}

// Vocabulary returns the synonyms and units.
func (c *Client) Vocabulary(ctx context.Context) (Vocabulary, error) {
	return call[Vocabulary](ctx, c, http.MethodGet, "vocabulary", nil)
}

// AlterVocabulary changes them, for the queries that are running too.
func (c *Client) AlterVocabulary(ctx context.Context, req AlterVocabulary) (Vocabulary, error) {
	return call[Vocabulary](ctx, c, http.MethodPatch, "vocabulary", req)
}
