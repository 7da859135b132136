package plan

import (
	"math"
	"slices"
	"strconv"

	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/sql"
)

// query binds a whole query. If it is a subquery in an expression, it has a correlation to fill in.
func (p *planner) query(q *sql.Query, known *views, c *correlation) relation {
	for _, v := range q.With {
		known = p.define(v, known)
	}
	if inner, ok := q.Body.(*sql.Query); ok && q.Order == nil && !limited(q) {
		return p.query(inner, known, c)
	}
	if body, ok := q.Body.(*sql.Select); ok {
		return p.selection(q, body, known, c)
	}
	r := p.body(q.Body, known)
	s := p.newScope(r, known)
	outputs := starOutputs(q, r.visible())
	var values []*typed.Expr
	for _, term := range q.Order {
		if o := positioned(term.Node, outputs); o != nil {
			values = append(values, o.bind(s))
		} else {
			values = append(values, s.value(term.Node))
		}
	}
	if q.Order != nil {
		r.order = sortKeys(q.Order, s.addAll(values))
	}
	r.node = limit(s.node, q, nil, r.order)
	return r
}

func (p *planner) body(n sql.Node, known *views) relation {
	switch n := n.(type) {
	case *sql.Query:
		return p.query(n, known, nil)
	case *sql.Select:
		return p.selection(&sql.Query{Limit: -1}, n, known, nil)
	case *sql.Values:
		return p.values(n)
	}
	return p.setOperation(n.(*sql.SetOperation), known)
}

func sortKeys(terms []sql.SortTerm, columns []int) []SortKey {
	return each(span(0, len(terms)), func(i int) SortKey { return SortKey{columns[i], terms[i].Descending, terms[i].NullsFirst} })
}

func limited(q *sql.Query) bool { return q.Limit >= 0 || q.Offset > 0 }

func limit(input *Node, q *sql.Query, partition []int, order []SortKey) *Node {
	switch {
	case !limited(q):
		return input
	case q.Limit == 0 || q.Offset == math.MaxInt64:
		return filter(input, truth(false))
	}
	top := &TopN{Partition: partition, Order: order, Rank: "ROW_NUMBER", First: q.Offset + 1, Last: math.MaxInt64, WindowEnd: -1}
	if q.Limit > 0 {
		top.Last = q.Offset + min(q.Limit, math.MaxInt64-q.Offset)
	}
	return newNode(top, input.Fields, input)
}

func unnamed(i int) string { return "EXPR$" + strconv.Itoa(i) }

func (p *planner) values(n *sql.Values) relation {
	fields := each(span(0, len(n.Rows[0])), func(i int) typed.Field { return typed.Field{Name: unnamed(i)} })
	rows := each(n.Rows, func(row []sql.Node) []*typed.Expr {
		if len(row) != len(fields) {
			sql.Fail(row[0].At(), "this row has %s, and the first has %d", plural.Of(len(row), "value"), len(fields))
		}
		return each(span(0, len(row)), func(i int) *typed.Expr {
			e := p.constant(row[i], "a value in VALUES")
			fields[i].Type = common(row[i], fields[i].Type, e.Type)
			return e
		})
	})
	op := &Values{}
	for r, row := range rows {
		op.Rows = append(op.Rows, each(span(0, len(row)), func(i int) typed.Value {
			e := widen(row[i], fields[i].Type)
			if e.Op != typed.OpLiteral {
				sql.Fail(n.Rows[r][i].At(), "this value does not fit its column's type, %s", fields[i].Type)
			}
			return e.Value
		}))
	}
	return named(newNode(op, fields))
}

func common(at sql.Node, a, b typed.Type) typed.Type {
	t, ok := typed.Common(a, b)
	if !ok {
		sql.Fail(at.At(), "one column cannot hold both %s and %s\nhint: convert one of them with CAST", a, b)
	}
	return t
}

func (p *planner) setOperation(n *sql.SetOperation, known *views) relation {
	sides := []relation{p.body(n.Left, known), p.body(n.Right, known)}
	left, right := sides[0].visible(), sides[1].visible()
	if len(left) != len(right) {
		sql.Fail(n.At(), "the sides of this %s have %d and %d columns", n.Name, len(left), len(right))
	}
	shown := len(left)
	for _, c := range sides[0].columns {
		if c.meta && n.Name == "UNION" && n.All {
			if other := find(n, sides[1].columns, c.name(), true); other != nil {
				left, right = append(left, c), append(right, *other)
			}
		}
	}
	fields := each(span(0, len(left)), func(i int) typed.Field {
		f := left[i].field
		if f.Type = common(n, f.Type, right[i].field.Type); f.Unit != right[i].field.Unit {
			f.Unit = ""
		}
		return f
	})
	side := func(n *Node, columns []column) *Node {
		values := each(span(0, len(fields)), func(i int) *typed.Expr { return widen(columns[i].value(), fields[i].Type) })
		return newNode(&Calc{Select: values}, fields, n)
	}
	r := named(combine(n, side(sides[0].node, left), side(sides[1].node, right)))
	p.checkWidth(n, r.node)
	r.columns = r.columns[:len(fields)]
	for i := shown; i < len(fields); i++ {
		r.columns[i].meta = true
	}
	return r
}

func combine(n *sql.SetOperation, left, right *Node) *Node {
	all := span(0, left.width())
	if n.Name == "UNION" {
		union := newNode(&Union{}, left.Fields, left, right)
		if n.All {
			return union
		}
		return distinct(union, all)
	}
	if n.All {
		// The second copy of a row is matched by the second copy on the other side.
		left, right = numberCopies(left), numberCopies(right)
	} else {
		left, right = distinct(left, all), distinct(right, all)
	}
	op := &Join{Kind: Semi, Keys: each(span(0, left.width()), func(i int) JoinKey { return JoinKey{i, i, true} })}
	if n.Name == "EXCEPT" {
		op.Kind = Anti
	}
	return join(op, left, right)
}

func numberCopies(input *Node) *Node {
	op := &Over{Partition: span(0, input.width()), Frame: upToHere, Calls: []Call{{Name: "ROW_NUMBER", Filter: -1, Type: bigIntType}}}
	return newNode(op, append(slices.Clip(input.Fields), typed.Field{Name: "copy", Type: bigIntType}), input)
}
