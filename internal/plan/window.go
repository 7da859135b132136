package plan

import (
	"slices"

	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/sql"
)

// groupWindows are the windows that GROUP BY may name.
var groupWindows = map[string]WindowKind{"TUMBLE": Tumble, "HOP": Hop, "SESSION": Session}

func (p *planner) windowed(n *sql.Windowed, known *views) relation {
	if n.Function == "DETECT" {
		return p.detect(n, known)
	}
	r := p.from(n.Table, known)
	s := p.newScope(r, known)
	if n.Partition != nil && !WindowKind(n.Function).keepsRows() {
		sql.Fail(n.Partition[0].At(), "only SESSION and COUNT_WINDOW take PARTITION BY\nhint: group by the column instead")
	}
	w := s.window(WindowKind(n.Function), n.Time, n.Size, n.Slide, n.Offset)
	w.Partition = s.addAll(each(n.Partition, s.value))
	return r.followedBy(windowNode(w, s.node), windowFields)
}

// followedBy is the relation of a node that adds some last fields. They take the names, as in a window of windows.
func (r relation) followedBy(n *Node, added []typed.Field) relation {
	first := n.width() - len(added)
	r.node = n
	r.columns = slices.DeleteFunc(slices.Clone(r.columns), func(c column) bool {
		return slices.ContainsFunc(added, func(f typed.Field) bool { return f.Name == c.name() })
	})
	table := ""
	if len(r.columns) > 0 {
		table = r.columns[0].table
	}
	for i, f := range added {
		r.columns = append(r.columns, column{table: table, field: f, index: first + i})
	}
	return r
}

func windowNode(w *Window, input *Node) *Node {
	return newNode(w, slices.Concat(input.Fields, windowFields), input)
}

// groupWindow reads TUMBLE(time, size), HOP(time, slide, size) or SESSION(time, gap).
func (s *scope) groupWindow(kind WindowKind, n *sql.Call) *Window {
	switch {
	case kind == Hop && len(n.Args) == 3:
		return s.window(kind, n.Args[0], n.Args[2], n.Args[1], nil)
	case kind != Hop && len(n.Args) == 2:
		return s.window(kind, n.Args[0], n.Args[1], nil, nil)
	}
	sql.Fail(n.At(), "%s cannot take %s\nhint: write TUMBLE(time, size), HOP(time, slide, size) or SESSION(time, gap)", n.Name, plural.Of(len(n.Args), "argument"))
	return nil
}

const readAsTime = "read the field as a TIMESTAMP: declare it so in CREATE TABLE, or ask for it so, as in FROM stream [day: Timestamp, price: Number]"

func (s *scope) timeColumn(n sql.Node) int {
	time := s.value(n)
	if time.Type.Kind == typed.Date {
		time, s.onDates[n.At()] = convert(n, time, timestampType, false), true
	}
	if time.Type.Kind != typed.Timestamp {
		hint := readAsTime
		if time.Type.Numeric() {
			hint += "; a number there counts milliseconds, or with IN seconds, seconds"
		} else if time.Type.Kind == typed.String {
			hint += "; or convert it in a subquery, as with TO_TIMESTAMP(day, 'dd/MM/yyyy')"
		}
		sql.Fail(n.At(), "the time here must be a TIMESTAMP, and this is of type %s\nhint: %s", time.Type, hint)
	}
	return s.add(time)
}

func (s *scope) window(kind WindowKind, time, size, slide, offset sql.Node) *Window {
	w := &Window{Kind: kind, Time: s.timeColumn(time)}
	s.places[w] = time.At()
	length := s.positiveSpan
	if kind == Count {
		length = s.rowCount
	}
	if w.Size = length(size); slide != nil {
		w.Slide = length(slide)
	} else if kind == Count {
		w.Slide = w.Size
	}
	if offset != nil {
		w.Offset = s.span(offset)
	}
	if kind == Cumulate && w.Size%w.Slide != 0 {
		sql.Fail(size.At(), "the size of a CUMULATE must be a whole number of its steps")
	}
	if w.Slide > 0 && (w.Size+w.Slide-1)/w.Slide > maxOverlap {
		sql.Fail(slide.At(), "each row would be in more than %d windows\nhint: make this step longer, or the window shorter", maxOverlap)
	}
	return w
}

func (p *planner) span(n sql.Node) int64 {
	e := p.constant(n, "a length of time")
	if e.Type.Kind != typed.Interval || !e.Value.Valid || e.Value.N > longestSpan || e.Value.N < -longestSpan {
		sql.Fail(n.At(), "expected an interval of days, hours, minutes or seconds\nhint: write INTERVAL '10' MINUTE")
	}
	return e.Value.N
}

func (p *planner) positiveSpan(n sql.Node) int64 {
	length := p.span(n)
	if length <= 0 {
		sql.Fail(n.At(), "this interval must be at least a millisecond")
	}
	return length
}

func (p *planner) rowCount(n sql.Node) int64 { return p.count(n, 1, maxCountWindow) }

func (p *planner) count(n sql.Node, least, most int64) int64 {
	e := p.constant(n, "a count")
	if e.Type.Kind != typed.Int && e.Type.Kind != typed.BigInt || !e.Value.Valid || e.Value.N < least || e.Value.N > most {
		sql.Fail(n.At(), "expected a whole number from %d to %d", least, most)
	}
	return e.Value.N
}
