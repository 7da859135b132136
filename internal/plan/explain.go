package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/sql"
)

// String shows the plan as a tree, with a node's inputs indented beneath it. One that has
// several readers is numbered, and shown once.
func (q *Query) String() string {
	var b strings.Builder
	names := namesOf(q.Root)
	b.WriteString("Result " + strings.Join(each(span(0, q.Root.width()-q.Hidden), func(i int) string {
		f := q.Root.Fields[i]
		return f.Name + " " + f.Type.String() + clause("IN", f.Unit)
	}), ", "))
	b.WriteString(clause("ORDER BY", names.order(q.Order)) + clause("INTO", q.Into) + "\n")
	readers, numbers := map[*Node]int{}, map[*Node]int{}
	for _, n := range q.Nodes() {
		for _, input := range n.Inputs {
			readers[input]++
		}
	}
	var show func(n *Node, depth int)
	show = func(n *Node, depth int) {
		b.WriteString(strings.Repeat("  ", depth))
		if numbers[n] > 0 {
			fmt.Fprintf(&b, "#%d again\n", numbers[n])
			return
		}
		if readers[n] > 1 {
			numbers[n] = len(numbers) + 1
			fmt.Fprintf(&b, "#%d ", numbers[n])
		}
		if b.WriteString(q.describe(n)); n.Changes {
			b.WriteString(" [changes" + clause("by", namesOf(n).list(n.Key)) + "]")
		}
		b.WriteString("\n")
		for _, input := range n.Inputs {
			show(input, depth+1)
		}
	}
	show(q.Root, 1)
	return sql.Printable(b.String())
}

// A Step is a node as people see it. Inputs are places in the list of steps.
type Step struct {
	Kind, Text string
	Inputs     []int
}

// Steps lists the nodes for drawing, each after its inputs.
func (q *Query) Steps() (steps []Step) {
	places := map[*Node]int{}
	for i, n := range q.Nodes() {
		kind, text, _ := strings.Cut(q.describe(n), " ")
		places[n] = i
		steps = append(steps, Step{kind, sql.Printable(text), each(n.Inputs, func(input *Node) int { return places[input] })})
	}
	return steps
}

// clause is nothing if its text is.
func clause(keyword, text string) string {
	if text == "" {
		return ""
	}
	return " " + keyword + " " + text
}

// columnNames are unique within a row.
type columnNames []string

func namesOf(n *Node) columnNames {
	fields := slices.Clone(n.Fields)
	for i := range fields {
		if fields[i].Name == "" {
			fields[i].Name = "$" + strconv.Itoa(i)
		}
	}
	return each(uniquelyNamed(fields), func(f typed.Field) string { return f.Name })
}

func (c columnNames) at(i int) string { return c[i] }

func (c columnNames) list(columns []int) string { return strings.Join(each(columns, c.at), ", ") }

func (c columnNames) format(e *typed.Expr) string {
	if e == nil {
		return ""
	}
	return e.Format(c.at)
}

func (c columnNames) order(keys []SortKey) string {
	return strings.Join(each(keys, func(k SortKey) string {
		text := c[k.Column]
		if k.Descending {
			text += " DESC"
		}
		if k.Descending && k.NullsFirst {
			text += " NULLS FIRST"
		} else if !k.Descending && !k.NullsFirst {
			text += " NULLS LAST"
		}
		return text
	}), ", ")
}

func (c columnNames) calls(calls []Call, results columnNames) string {
	return strings.Join(each(span(0, len(calls)), func(i int) string {
		call := calls[i]
		args := each(call.Args, c.at)
		switch call.Name {
		case "COUNT":
			args = append(args, "*")[:1]
		case "LISTAGG":
			args = append(args, c.format(typed.Literal(typed.OfString(call.Separator), stringType)))
		case "LAG", "LEAD":
			args = slices.Insert(args, 1, strconv.Itoa(call.Offset))
		}
		if call.Distinct {
			args[0] = "DISTINCT " + args[0]
		}
		text := call.Name + "(" + strings.Join(args, ", ") + ")"
		if call.Filter >= 0 {
			text += " FILTER (WHERE " + c[call.Filter] + ")"
		}
		return " " + text + " AS " + results[i]
	}), ",")
}

func (c columnNames) values(values []*typed.Expr, results columnNames) string {
	return strings.Join(each(span(0, len(values)), func(i int) string {
		if text := c.format(values[i]); text != results[i] {
			return text + " AS " + results[i]
		}
		return results[i]
	}), ", ")
}

func (c columnNames) window(w Window) string {
	args := []string{c[w.Time]}
	length := duration
	if w.Kind == Count {
		length = func(rows int64) string { return strconv.FormatInt(rows, 10) }
	}
	if args = append(args, length(w.Size)); w.Slide != 0 {
		args = append(args, "every "+length(w.Slide))
	}
	if w.Offset != 0 {
		args = append(args, "offset "+duration(w.Offset))
	}
	return string(w.Kind) + "(" + strings.Join(args, ", ") + clause("PARTITION BY", c.list(w.Partition)) + ")"
}

func duration(milliseconds int64) string {
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}} {
		if size := unit.size.Milliseconds(); milliseconds%size == 0 && (milliseconds != 0 || unit.size == time.Second) {
			return strconv.FormatInt(milliseconds/size, 10) + unit.name
		}
	}
	return strconv.FormatInt(milliseconds, 10) + "ms"
}

func (q *Query) describe(n *Node) string {
	var in columnNames
	if len(n.Inputs) > 0 {
		in = namesOf(n.Inputs[0])
	}
	out := namesOf(n)
	switch op := n.Op.(type) {
	case *Scan:
		return describeSource(q.Sources[op.Source])
	case *Values:
		return fmt.Sprintf("Values %d × (%s)", len(op.Rows), strings.Join(out, ", "))
	case *Calc:
		return strings.TrimSpace("Calc "+in.values(op.Select, out)) + clause("WHERE", in.format(op.Where))
	case *Unnest:
		if op.Outer {
			return "Unnest " + in[op.Column] + " OUTER"
		}
		return "Unnest " + in[op.Column]
	case *Aggregate:
		return "Aggregate" + in.calls(op.Calls, out[len(op.Keys):]) + clause("BY", in.list(op.Keys))
	case *Window:
		return "Window " + in.window(*op)
	case *WindowAggregate:
		window := in.window(op.Window)
		if op.Assigned {
			window = "(" + in.list([]int{op.Start, op.Window.Time}) + ")"
		}
		return "WindowAggregate" + in.calls(op.Calls, out[len(op.Keys):]) + clause("BY", in.list(op.Keys)) + " IN " + window
	case *Join:
		return describeJoin(op, in, namesOf(n.Inputs[1]))
	case *TopN:
		return describeTopN(op, in)
	case *Detect:
		return fmt.Sprintf("Detect %s by %s, of %s at %s%s, on drift %s", op.Kind, op.Season, in[op.Value], in[op.Time], clause("PARTITION BY", in.list(op.Partition)), op.OnDrift)
	case *Over:
		text := "Over" + in.calls(op.Calls, out[len(in):]) + clause("PARTITION BY", in.list(op.Partition)) + clause("ORDER BY", in.order(op.Order))
		if slices.ContainsFunc(op.Calls, func(c Call) bool { return !slices.Contains(overOnly, c.Name) }) {
			text += describeFrame(op, n)
		}
		if op.ByTime {
			text += ", by event time"
		}
		return text
	case *Match:
		return describeMatch(op, in, out)
	}
	return "Union"
}
