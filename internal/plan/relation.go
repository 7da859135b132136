package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/sql"
)

// A relation is a node with the names by which SQL knows its columns. It need not name them all.
type relation struct {
	node    *Node
	columns []column
	// order is from ORDER BY. It matters only for the outermost query.
	order []SortKey
}

type column struct {
	table string
	field typed.Field
	index int // in the node
	// meta is set on a part of the record, whose name begins with @, and which * leaves out.
	meta bool
	// starred is set on the @stream of a content source, which * does give.
	starred bool
	// merged is set on a column of USING, which only its table's name now reaches.
	merged bool
}

func (c column) value() *typed.Expr { return typed.Column(c.index, c.field.Type) }

func (c column) name() string { return c.field.Name }

// inTable lets "ticks" stand for the stream "exchange.ticks" too.
func (c column) inTable(name string, equal func(a, b string) bool) bool {
	return equal(c.table, name) || equal(c.table[strings.LastIndexByte(c.table, '.')+1:], name)
}

// named makes a relation of all of a node's columns.
func named(n *Node) relation {
	return relation{node: n, columns: each(span(0, n.width()), func(i int) column {
		return column{field: n.Fields[i], index: i}
	})}
}

func (r relation) visible() []column {
	visible, _ := split(r.columns, func(c column) bool { return !c.meta && !c.merged })
	return visible
}

// as gives the relation a name, and its columns new ones if there are any.
func (r relation) as(at sql.Node, table string, names []string) relation {
	if count := len(r.visible()); names != nil && len(names) != count {
		sql.Fail(at.At(), "this gives %s to %s", plural.Of(len(names), "name"), plural.Of(count, "column"))
	}
	r.columns, r.order = slices.DeleteFunc(slices.Clone(r.columns), func(c column) bool { return c.merged }), nil
	for i := range r.columns {
		c := &r.columns[i]
		if c.table = table; !c.meta && len(names) > 0 {
			c.field.Name, names = names[0], names[1:]
		}
	}
	return r
}

func inTable(columns []column, table string) []column {
	found, _ := split(columns, func(c column) bool { return c.inTable(table, func(a, b string) bool { return a == b }) })
	if found == nil {
		found, _ = split(columns, func(c column) bool { return c.inTable(table, strings.EqualFold) })
	}
	return found
}

func unmerged(columns []column) []column {
	if !slices.ContainsFunc(columns, func(c column) bool { return c.merged }) {
		return columns
	}
	found, _ := split(columns, func(c column) bool { return !c.merged })
	return found
}

// find returns the one column that has a name, or nil.
func find(at sql.Node, columns []column, name string, meta bool) *column {
	found := sql.Find(name, each(columns, func(c column) string {
		if c.meta != meta {
			return ""
		}
		return c.name()
	}))
	if len(found) > 1 {
		a, b := columns[found[0]], columns[found[1]]
		hint := "give the tables different aliases, or the columns different names"
		if a.table != b.table && a.table != "" && b.table != "" {
			hint = "write " + a.table + "." + a.name() + " or " + b.table + "." + b.name()
		}
		sql.Fail(at.At(), "more than one column is named %.40q\nhint: %s", name, hint)
	}
	if found == nil {
		return nil
	}
	return &columns[found[0]]
}

// uniquelyNamed numbers a repeated name from 0, as Flink does.
func uniquelyNamed(fields []typed.Field) []typed.Field {
	fields = slices.Clone(fields)
	taken, next := map[string]bool{}, map[string]int{}
	for i := range fields {
		for base := fields[i].Name; taken[fields[i].Name]; next[base]++ {
			fields[i].Name = base + strconv.Itoa(next[base])
		}
		taken[fields[i].Name] = true
	}
	return fields
}

// views is a list of what CREATE VIEW and WITH have named, the latest first.
type views struct {
	name string
	relation
	earlier *views
}

func (p *planner) define(v *sql.View, known *views) *views {
	return &views{v.Name, p.query(v.Query, known, nil).as(v, v.Name, v.Columns), known}
}

func (v *views) names() (names []string) {
	for ; v != nil; v = v.earlier {
		names = append(names, v.name)
	}
	return names
}

func (v *views) get(name string) *views {
	for v != nil && v.name != name {
		v = v.earlier
	}
	return v
}
