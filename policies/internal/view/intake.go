package view

import (
	"errors"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
)

// ErrRowDenied says that the rules refuse a row, or failed on it.
var ErrRowDenied = errors.New("policy does not let this source write this row")

var errBadLabel = errors.New(`a rule gives a label that the policy does not declare
hint: write row_labels contains "LEVEL" or "LEVEL:CATEGORY,…"`)

// An Intake is what policy does to the rows that one source writes to one stream. It may be shared.
type Intake struct {
	reader          *reader
	written, labels *rule
}

// NewIntake returns the intake for input, or nil if it would do nothing.
func NewIntake(run *query.Run, input ast.Object, setting Setting) (*Intake, error) {
	rules, err := newRules(run, input, query.RowsWritten, query.RowLabels)
	if err != nil {
		return nil, err
	}
	i := &Intake{written: rules[0], labels: rules[1]}
	if i.written.always() && i.labels.settled != nil && len(i.labels.members) == 0 && setting.Stream.Payload.Envelope != catalog.Debezium {
		return nil, nil
	}
	if _, err := raise(setting.Labels, "", i.labels.members); err != nil {
		return nil, err
	}
	if i.reader, err = newReader(run, input, setting, rules...); err != nil {
		return nil, err
	}
	return i, nil
}

// Take raises a record's label by what its rows hold, and then asks whether each may be written.
func (i *Intake) Take(s *Scratch, rec *record.Row) error {
	current, other, err := i.reader.open(s, rec)
	if err != nil {
		return err
	}
	rows := []row{current, current.as(other)}
	if other == noImage {
		rows = rows[:1]
	}
	s.members = s.members[:0]
	for _, r := range rows {
		labels, err := i.labels.ask(r)
		if err != nil {
			return refusal(err)
		}
		s.members = i.labels.appendMembers(s.members, labels)
	}
	raised, err := raise(i.reader.Labels, rec.Label, s.members)
	if err != nil { // err quotes the label, which a rule may have built from the payload
		return fmt.Errorf("%w: %w", ErrRowDenied, errBadLabel)
	}
	rec.Label = raised
	for _, r := range rows {
		if written, err := i.written.holds(r); !written {
			return refusal(err)
		}
	}
	return nil
}

// refusal tells a rule that said no, or failed, from a payload that cannot be read.
func refusal(err error) error {
	switch _, failed := errors.AsType[ruleFailure](err); {
	case err == nil:
		return ErrRowDenied
	case failed:
		return fmt.Errorf("%w: %w", ErrRowDenied, err)
	}
	return err
}

func raise(labels Labels, label record.Label, by []*ast.Term) (record.Label, error) {
	for _, term := range by {
		text, ok := term.Value.(ast.String)
		if !ok {
			return "", fmt.Errorf("%v: %w", term, errBadLabel)
		}
		earned, err := labels.Label(string(text))
		if err == nil {
			label, err = labels.Join(label, earned)
		}
		if err != nil {
			return "", fmt.Errorf("a rule gives the label %v: %w", term, err)
		}
	}
	return label, nil
}
