package residual

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
)

// MaxConditions is how many members of a set a Program can decide.
const MaxConditions = 64

// A Program decides some conditions from the fields of a record. It may be shared.
type Program struct {
	// Fields are paths from input.record.
	Fields []expr.Path
	// Members has, for a set, what each condition puts into it.
	Members []*ast.Term

	// A run has one table of values: the fields, and then the results of the steps.
	steps      []step
	conditions []condition
}

// A step works out a value that expressions have no operator for.
type step struct {
	run      func(operands []expr.Value) (result expr.Value, decided bool)
	operands []*expr.Expr // fields and earlier steps
	places   []int        // the same, in the table
}

type condition struct {
	*expr.Program
	places []int
}

// Scratch is one caller's working memory. Its zero value is ready.
type Scratch struct {
	// Values is where the caller puts one value for each of Fields.
	Values   []expr.Value
	operands []expr.Value
}

// Run sets bit i of holding if condition i holds.
func (p *Program) Run(s *Scratch) (holding uint64, decided bool) {
	for i := range p.steps {
		result, decided := p.steps[i].run(s.gather(p.steps[i].places))
		if !decided {
			return 0, false
		}
		s.Values = append(s.Values, result)
	}
	for i, c := range p.conditions {
		holds, decided := c.Holds(s.gather(c.places))
		if !decided {
			return 0, false
		}
		if holds {
			holding |= 1 << i
		}
	}
	return holding, true
}

func (s *Scratch) gather(places []int) []expr.Value {
	s.operands = s.operands[:0]
	for _, place := range places {
		s.operands = append(s.operands, s.Values[place])
	}
	return s.operands
}

// resultOf stands for a step's result. No path into input.record, which is an
// object, begins with an index.
func resultOf(step int) *expr.Expr { return expr.Field(expr.Path{expr.Element(step)}) }

func isResult(path expr.Path) bool { return len(path) > 0 && path[0].IsIndex }

// link gives every field and result its place in the table.
func link(steps []step, conditions []*expr.Expr) (*Program, error) {
	p := &Program{steps: steps, conditions: make([]condition, len(conditions))}
	var results []*int
	place := func(paths []expr.Path) []int {
		places := make([]int, len(paths))
		for i, path := range paths {
			if isResult(path) {
				places[i], results = path[0].Index, append(results, &places[i])
			} else if places[i] = slices.IndexFunc(p.Fields, func(known expr.Path) bool { return slices.Equal(known, path) }); places[i] < 0 {
				places[i], p.Fields = len(p.Fields), append(p.Fields, path)
			}
		}
		return places
	}
	for i, s := range steps {
		paths := make([]expr.Path, len(s.operands))
		for j, operand := range s.operands {
			paths[j], _ = operand.Path()
		}
		steps[i].places = place(paths)
	}
	for i, e := range conditions {
		program, err := expr.NewProgram(e)
		if err != nil {
			return nil, err
		}
		p.conditions[i] = condition{program, place(program.Fields())}
	}
	for _, result := range results {
		*result += len(p.Fields)
	}
	return p, nil
}
