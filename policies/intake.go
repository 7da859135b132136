package policies

import (
	"errors"

	"github.com/weirproxy/weir/internal/record"
)

// ErrRowDenied is wrapped by Take when a write rule refuses a row.
var ErrRowDenied = errors.New("policy does not let this source write this row")

// An Intake is what policy does to each row that one source writes to one stream.
type Intake struct{} // SCAFFOLD

// Intake is nil if there is nothing to do.
func (e *Engine) Intake(*record.Principal, string) (*Intake, error) { return nil, nil } // SCAFFOLD

// Take applies write rules, sets row.Op from Debezium's op, and raises row.Label by content rules.
func (i *Intake) Take(*Scratch, *record.Row) error { return nil } // SCAFFOLD
