package through

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/sql"
)

// The first step of a column's path. A user writes it after @, and leaves out theValue.
const (
	theValue     = "value"
	theKey       = "key"
	theHeaders   = "headers"
	theOp        = "op"
	theSource    = "source"
	theTimestamp = "timestamp"
	theBytes     = "bytes" // the value undecoded, for --regex
)

func (v *View) bind(c *sql.Column) (expr.Path, error) {
	if !c.Meta {
		return slices.Concat(expr.Path{expr.Member(theValue)}, c.Path), nil
	}
	first, rest := strings.ToLower(c.Path[0].Name), c.Path[1:]
	switch first {
	case theValue:
	case theKey:
		if len(rest) > 0 && v.key.codec == nil {
			return nil, errors.New("the stream's keys are text, and have no fields\nhint: write @key, or give the stream a --key-format")
		}
	case theHeaders:
		if len(rest) != 1 || rest[0].IsIndex {
			return nil, errors.New("name one header\nhint: as in @headers.region, or @headers['content-type']")
		}
		if record.Reserved([]byte(rest[0].Name)) {
			return nil, errors.New("that header is added after the view\nhint: write @op or @source")
		}
	case theOp, theSource, theTimestamp:
		if len(rest) > 0 {
			return nil, fmt.Errorf("@%s has no fields", first)
		}
	default:
		return nil, errors.New("a record has no such part\nhint: there are @key, @value, @headers, @op, @source and @timestamp; " +
			"a field that begins with @ goes in `backticks`")
	}
	return slices.Concat(expr.Path{expr.Member(first)}, rest), nil
}

// A part is the key or the value, and what the view needs of it.
type part struct {
	codec payload.Codec // nil for keys that are text
	spec  payload.Spec
	plan  *payload.Plan
}

func (p *part) slot(path expr.Path) int {
	known := slices.IndexFunc(p.spec.Fields, func(field expr.Path) bool { return slices.Equal(field, path) })
	if known < 0 {
		known, p.spec.Fields = len(p.spec.Fields), append(p.spec.Fields, path)
	}
	return known
}

func (p *part) makePlan() (err error) {
	if len(p.spec.Fields) > 0 || p.spec.Only != nil {
		p.plan, err = p.codec.Plan(p.spec)
	}
	return err
}

// A scan reads a part at most once for each row.
type scan struct {
	payload.Scanner
	done bool
}

func (s *scan) run(p *part, b []byte) error {
	if s.done {
		return nil
	}
	s.done = true
	return p.plan.Scan(&s.Scanner, b)
}

func (s *scan) field(p *part, b []byte, slot int) (expr.Value, error) {
	if b == nil || p.codec == nil {
		return text(b), nil
	}
	if err := s.run(p, b); err != nil {
		return expr.Value{}, err
	}
	return s.Field(slot), nil
}

// A program is an expression, with the place of each of its fields.
type program struct {
	*expr.Program
	places []place
}

type place struct {
	part   string
	slot   int    // in the plan of the key or the value
	header string // the name of one
}

func (v *View) link(e *expr.Expr) (*program, error) {
	linked, err := expr.NewProgram(e)
	if err == nil {
		v.parts += linked.Size()
	}
	if err != nil || v.parts > maxParts {
		return nil, fmt.Errorf("the view has more than %d parts, counting operators, operands and the states of patterns", maxParts)
	}
	p := &program{Program: linked}
	for _, path := range linked.Fields() {
		at := place{part: path[0].Name}
		switch {
		case at.part == theValue:
			at.slot = v.value.slot(path[1:])
		case at.part == theKey && v.key.codec != nil:
			at.slot = v.key.slot(path[1:])
		case at.part == theHeaders:
			at.header = path[1].Name
		}
		p.places = append(p.places, at)
	}
	return p, nil
}

func (p *program) reads(part string) bool {
	return p != nil && slices.ContainsFunc(p.places, func(at place) bool { return at.part == part })
}

func (p *program) readsOnly(part string) bool {
	return p == nil || !slices.ContainsFunc(p.places, func(at place) bool { return at.part != part })
}

func (r *Reading) evaluate(p *program) (expr.Value, error) {
	r.fields = r.fields[:0]
	for i := range p.places {
		field, err := r.read(&p.places[i])
		if err != nil {
			return expr.Value{}, err
		}
		r.fields = append(r.fields, field)
	}
	return p.Value(r.fields), nil
}

func (r *Reading) read(at *place) (expr.Value, error) {
	switch at.part {
	case theValue:
		return r.value.field(&r.view.value, r.row.Value, at.slot)
	case theKey:
		return r.key.field(&r.view.key, r.row.Key, at.slot)
	case theBytes:
		return text(r.row.Value), nil
	case theOp:
		return text(r.row.Op.Name()), nil
	case theSource:
		return text(r.row.Source), nil
	case theTimestamp:
		r.number = strconv.AppendInt(r.number[:0], r.row.Timestamp, 10)
		return expr.Value{Kind: expr.Number, Text: r.number}, nil
	}
	var last []byte // of a header that is repeated, as clients take it
	for name, value := range r.row.Headers.All() {
		if string(name) == at.header {
			last = value
		}
	}
	return text(last), nil
}

func text(b []byte) expr.Value {
	if b == nil {
		return expr.Value{}
	}
	return expr.Value{Kind: expr.String, Text: b}
}
