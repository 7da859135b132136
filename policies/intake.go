package policies

import (
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
	"github.com/weirproxy/weir/policies/internal/view"
)

// writing is input.action for write rules and label rules. The operation is the record's.
const writing record.Right = "write"

// ErrRowDenied is wrapped by Take when a rule refuses a row, or fails on it.
var ErrRowDenied = view.ErrRowDenied

var intakes = declareMemo[*Intake]()

// An Intake is what policy does to each row that one source writes to one stream.
// It may be shared between goroutines. A nil Intake does nothing.
type Intake view.Intake

// Intake returns what is done to the rows that p writes to a stream, or nil if
// there is nothing to do. Ask again for each batch.
func (e *Engine) Intake(p *record.Principal, stream string) (*Intake, error) {
	r := e.revision()
	i, err := recall(e, r, intakes.of(r), p, writing, record.Stream.Named(stream), func(e *Engine, run *query.Run, input ast.Object) (*Intake, error) {
		i, err := view.NewIntake(run, input, e.setting(run.Catalog, stream))
		return (*Intake)(i), err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot work out the write rules and labels of %q: %w", stream, err)
	}
	return i, nil
}

// Take sets row.Op from Debezium's envelope, raises row.Label by the rules over
// content, and applies the write rules. It leaves the record itself as it is.
//
// After an error the row must not be stored. The error is ErrRowDenied, or
// payload.ErrUnavailable if the write may be tried again, or else says why the
// record cannot be read. It quotes nothing from it.
func (i *Intake) Take(s *Scratch, row *record.Row) error {
	if i == nil {
		return nil
	}
	return (*view.Intake)(i).Take((*view.Scratch)(s), row)
}
