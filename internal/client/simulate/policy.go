package simulate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/weirproxy/weir/internal/client/query"
	"github.com/weirproxy/weir/internal/client/rows"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/policies"
)

// What a reader gets of a record.
const (
	shown    = "shown"
	masked   = "masked"
	hidden   = "hidden"
	withheld = "withheld" // a rule cannot read it
)

type sighting struct {
	Line    int             `json:"line"`
	Verdict string          `json:"verdict"`
	Value   json.RawMessage `json:"value"`
}

// A reader applies one user's rights to records, as a gateway would.
type reader struct {
	engine  *policies.Engine
	who     *record.Principal
	stream  string
	allowed bool
	intake  *policies.Intake
	view    *policies.View
	scratch policies.Scratch
}

func (s *Simulator) replayPolicy(ctx context.Context, path string, o *outcome) (err error) {
	r := &reader{who: record.NewPrincipal(record.Identity{Name: s.User, Login: record.ByPassword}), stream: s.Stream}
	if r.engine, err = s.LoadPolicy(ctx, path, s.Run); err != nil {
		return err
	}
	decision := r.engine.Allow(r.who, record.Read, record.Stream.Named(s.Stream))
	if r.allowed = decision.Allowed; !r.allowed {
		s.Out.Warn(fmt.Sprintf("under %s, %s may not read %s at all: %s; --state or --live supplies the grants", path, s.User, s.Stream, decision.Reason))
	}
	if r.view, err = r.engine.View(r.who, s.Stream); err == nil {
		r.intake, err = r.engine.Intake(record.NewPrincipal(record.Identity{Name: "simulated source"}), s.Stream)
	}
	if err != nil {
		return err
	}
	o.begin([]string{"line", "verdict", "value"})
	counts := map[string]int{}
	visit := func(line int, key, value []byte) error {
		seen := sighting{Line: line}
		seen.Verdict, seen.Value = r.read(key, value)
		counts[seen.Verdict]++
		encoded, err := json.Marshal(seen)
		if err != nil {
			return err
		}
		return o.add(result{row: encoded, identity: string(encoded)})
	}
	if err := s.eachRecord(ctx, visit); err != nil {
		return err
	}
	s.Out.Flush()
	s.Out.Note(fmt.Sprintf("under %s, %s shown, %d masked, %d hidden and %d withheld", path, plural.Of(counts[shown], "record"), counts[masked], counts[hidden], counts[withheld]))
	return nil
}

// read gives the record the label that its content earns. No rule for writers applies, since it has no source.
func (r *reader) read(key, value []byte) (verdict string, _ json.RawMessage) {
	row := record.Row{Record: record.Record{Key: key, Value: bytes.Clone(value)}, Op: record.OpInsert}
	if r.intake != nil {
		if err := r.intake.Take(&r.scratch, &row); err != nil && !errors.Is(err, policies.ErrRowDenied) {
			return withheld, nil
		}
	}
	var err error
	if stream := r.engine.Catalog().Streams[r.stream]; stream != nil {
		if row.Label, err = r.engine.Join(row.Label, stream.Label); err != nil {
			return withheld, nil
		}
	}
	visible, err := r.engine.ReadsAt(r.who, r.stream, row.Label)
	if visible = visible && r.allowed; visible {
		visible, err = r.view.Show(&r.scratch, &row)
	}
	switch {
	case err != nil:
		return withheld, nil
	case !visible || row.Value == nil:
		return hidden, nil
	case bytes.Equal(row.Value, value):
		return shown, value
	}
	return masked, row.Value
}

// eachRecord counts a history's records in place of lines. They are as the caller's own rights show them.
func (s *Simulator) eachRecord(ctx context.Context, visit func(line int, key, value []byte) error) error {
	if s.File != "" {
		return s.readFile(ctx, func(reader *rows.Reader) error {
			for {
				row, err := reader.Next()
				if err == nil {
					err = visit(row.Line, row.Key, row.Value)
				}
				if errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
			}
		})
	}
	var h api.HistoryDetail
	err := s.atGateway(func(c *api.Client) (err error) {
		h, err = c.History(ctx, s.Stream)
		return err
	})
	if err != nil {
		return err
	}
	line := 0
	// In order, so that two replays count alike.
	req := api.RunQuery{Text: query.OfHistory(h.History, s.Since, s.Until) + " ORDER BY @partition, @offset"}
	return s.run(ctx, req, query.File{}, func([]string) error { return nil }, func(row []byte) error {
		line++
		return visit(line, nil, row)
	})
}
