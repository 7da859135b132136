package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirproxy/weir/engine/internal/feed"
	"github.com/weirproxy/weir/engine/internal/result"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/plan"
	"github.com/weirproxy/weir/internal/plan/content"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/sql"
)

// A Draft is a query as a user submits it.
type Draft struct {
	Text      string
	Variables map[string]string
	Sink      bool
	Webhook   string
	Action    *catalog.Action
	// Engine is empty for the bundled one. Parallelism is 0 to let Weir choose.
	Engine      string
	Parallelism int
	// SplitUnasked says that Parallelism was Weir's choice, for an earlier text.
	SplitUnasked bool
	// FromHistory says that it begins with the streams' histories, and Brief that it lasts only as long as its caller waits.
	FromHistory, Brief bool
	Offload            catalog.Offload
	// Earlier, for a new text of a stored query, has the variables and inferred schemas to keep.
	Earlier *catalog.Definition
}

// Prepared is a query that its author may run.
type Prepared struct {
	catalog.Definition
	Plan *plan.Query
	// Content is what its results offer.
	Content *typed.Schema
	// Explanation is the plan, with the streams that match and why.
	Explanation string
	// Reads names the streams that its text names. Seeks says that it finds others by their content.
	Reads []string
	Seeks bool
	// Warnings say what its author may not have meant.
	Warnings []string

	// Parallelism is the draft's, or Weir's choice.
	Parallelism int

	bound []binding
}

type binding struct {
	source *plan.Source
	stream *catalog.Stream
}

// Prepare plans a query for a caller, and checks the caller's rights. Its refusals are the pipeline's.
func (s *Service) Prepare(ctx context.Context, caller pipeline.Caller, d Draft) (*Prepared, error) {
	v, earlier := s.viewer(caller), cmp.Or(d.Earlier, &catalog.Definition{})
	// Planning and sampling cost something, so the right that every query needs comes first.
	if err := v.need(record.Execute, record.Operator.Named("filter")); err != nil {
		return nil, err
	}
	if err := v.moveTo(d.Engine); err != nil {
		return nil, err
	}
	matchmaker, err := s.Matchmaker(v.state.Vocabulary)
	if err != nil {
		return nil, err
	}
	p := &Prepared{Definition: catalog.Definition{Text: d.Text, Schemas: map[string]string{}, Types: map[string]string{}, Offload: d.Offload}}
	types := feed.GuessTypes(d.Variables)
	maps.Copy(types, typesOf(earlier))
	var fault error
	p.Plan, err = plan.Parse(d.Text, plan.Catalog{
		Exists: v.discovers, Names: v.discoverable, CheckUnit: matchmaker.CheckUnit, Variables: types,
		Schema: func(name string) (schema *typed.Schema, _ error) {
			if !v.discovers(name) {
				return nil, plan.ErrNoStream
			}
			schema, fault = p.pin(ctx, v, v.state.Streams[name], earlier.Schemas[name])
			return schema, fault
		},
	})
	if fault != nil {
		return nil, fault
	} else if err != nil {
		return nil, invalid("%v", err)
	}
	if err := p.settleVariables(d.Variables, earlier.Variables); err != nil {
		return nil, invalid("%v", err)
	}
	for _, class := range classesOf(p.Plan, d.Webhook, d.Engine, d.Action) {
		if err := v.need(record.Execute, record.Operator.Named(class)); err != nil {
			return nil, err
		}
	}
	if d.Webhook != "" {
		if err := s.checkWebhook(d.Webhook); err != nil {
			return nil, err
		}
	}
	if p.Content = result.Content(p.Plan); d.Action != nil {
		if err := p.checkAction(d.Action); err != nil {
			return nil, err
		}
		p.Content, _ = sql.Schema(deedContent) // a test reads it
	}
	if err := p.match(ctx, v, d.Sink); err != nil {
		return nil, err
	}
	if err := p.planOffload(v, d); err != nil {
		return nil, err
	}
	p.Warnings = append(p.Warnings, p.Plan.Doubts(d.Brief)...)
	if d.FromHistory && len(p.bound) > 0 && !slices.ContainsFunc(p.bound, func(b binding) bool { return v.state.Base(b.stream).History != nil }) {
		p.warn(`none of its streams has a history, so it reads only what Kafka holds; "weir history add" begins one`)
	}
	if d.Engine != "" {
		return p, p.fitEngine(s.cfg.Engines[d.Engine], d)
	}
	return p, p.split(ctx, v, d)
}

func (p *Prepared) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func classesOf(q *plan.Query, webhook, engine string, action *catalog.Action) []string {
	classes := q.Classes()
	if webhook != "" {
		classes = append(classes, "webhook")
	}
	if engine != "" {
		classes = append(classes, "engine."+engine)
	}
	if action != nil {
		classes = append(classes, "action")
	}
	return classes
}

// pin finds a stream's schema and keeps it with the definition, so that the plan stays what it is.
func (p *Prepared) pin(ctx context.Context, v viewer, stream *catalog.Stream, earlier string) (schema *typed.Schema, err error) {
	if pinned, known := p.Schemas[stream.Name]; known {
		return sql.Schema(pinned)
	}
	if err := v.readable(stream); err != nil {
		return nil, err
	}
	if schema, err = v.declared(ctx, stream); schema == nil && err == nil {
		p.warn(`%q declares no content, so its fields were inferred from its first events; "weir stream infer %[1]s" shows how to confirm them`, stream.Name)
		if earlier != "" {
			schema, err = sql.Schema(earlier)
		} else {
			schema, _, err = v.infer(ctx, stream, false)
		}
	}
	if schema == nil || err != nil {
		return nil, err
	}
	p.Schemas[stream.Name] = schema.String()
	return sql.Schema(p.Schemas[stream.Name])
}

// settleVariables keeps the earlier values of the variables that the text still uses.
func (p *Prepared) settleVariables(given, earlier map[string]string) error {
	for _, variable := range p.Plan.Variables {
		p.Types[variable.Name] = variable.Type.String()
	}
	p.Variables = map[string]string{}
	for setting, value := range earlier {
		if name, _, _ := strings.Cut(setting, "["); p.Types[name] != "" {
			p.Variables[setting] = value
		}
	}
	maps.Copy(p.Variables, given)
	_, err := feed.Variables(p.Plan, p.Variables)
	return err
}

func (p *Prepared) match(ctx context.Context, v viewer, sink bool) error {
	all := make([][]feed.Match, len(p.Plan.Sources))
	for i, source := range p.Plan.Sources {
		p.Seeks = p.Seeks || catalog.IsPattern(source.Stream)
		if stream := v.state.Streams[source.Stream]; stream != nil && v.discovers(stream.Name) {
			if err := v.readable(stream); err != nil {
				return err
			}
			if sink && stream.Derived != catalog.Results {
				return invalid("a sink takes the results of queries, and %q is not such a stream", stream.Name)
			}
			p.Reads = append(p.Reads, v.state.Base(stream).Name)
		}
		for _, stream := range v.candidates(source, sink) {
			m, err := v.match(ctx, source, stream)
			if err != nil {
				m = feed.Match{Offer: feed.Offer{Origin: content.Origin{Stream: stream.Name}}, Mismatch: &content.Mismatch{Reason: err.Error()}}
			}
			if all[i] = append(all[i], m); m.Binding != nil {
				p.bound = append(p.bound, binding{source, stream})
			}
		}
		if err := v.checkSite(all[i]); err != nil && !p.Plan.Explain {
			return err
		}
		if err := feed.Check(source, all[i]); err != nil && !p.Plan.Explain {
			return invalid("%v", err)
		}
		if !slices.ContainsFunc(all[i], func(m feed.Match) bool { return m.Binding != nil }) && !p.Plan.Explain {
			p.warn("no stream that you may read matches %s, so it gets nothing until one does; EXPLAIN says why", feed.Name(source))
		}
	}
	slices.Sort(p.Reads)
	p.Reads, p.Explanation = slices.Compact(p.Reads), feed.Explain(p.Plan, all)
	return nil
}

// Ends returns where the streams that a query matches end now, for one that is to start there.
func (s *Service) Ends(ctx context.Context, p *Prepared) (ends map[record.ID][]int64, err error) {
	ends = map[record.ID][]int64{}
	for _, b := range p.bound {
		topic := b.stream.Name
		if b.stream.View != nil {
			topic = b.stream.View.On
		}
		if ends[b.stream.ID], err = s.cfg.Broker.Ends(ctx, topic); err != nil {
			return nil, err
		}
	}
	return ends, nil
}

// CheckVariables says why a stored query cannot take these values.
func (s *Service) CheckVariables(d *catalog.Definition) error {
	q, err := replan(d)
	if err == nil {
		_, err = feed.Variables(q, d.Variables)
	}
	if err != nil {
		return invalid("%v", err)
	}
	return nil
}

// Plan returns the plan of a stored query.
func (*Service) Plan(d *catalog.Definition) (*plan.Query, error) { return replan(d) }

// replan needs nothing but the definition, so it gives one plan on every replica and at every start.
func replan(d *catalog.Definition) (_ *plan.Query, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = feed.Defect(cause)
		}
	}()
	return plan.Parse(d.Text, plan.Catalog{
		Schema: func(name string) (*typed.Schema, error) {
			if d.Schemas[name] == "" {
				return nil, fmt.Errorf("no schema was kept for %q", name)
			}
			return sql.Schema(d.Schemas[name])
		},
		Exists: func(string) bool { return true }, Names: func() []string { return nil }, Variables: typesOf(d),
	})
}

func typesOf(d *catalog.Definition) map[string]typed.Type {
	types := map[string]typed.Type{}
	for name, text := range d.Types {
		if schema, err := sql.Schema("v " + text); err == nil {
			types[name] = schema.Fields[0].Type
		}
	}
	return types
}
