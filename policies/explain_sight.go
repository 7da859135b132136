package policies

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/format"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
	"github.com/weirproxy/weir/policies/internal/query"
)

// Sight describes the rules about records that bind p when it reads or writes a
// stream. It is nil for any other right.
func (e *Engine) Sight(p *record.Principal, right record.Right, stream string) (*access.Sight, error) {
	q, err := e.inquire(p, right, record.Stream.Named(stream))
	if err != nil {
		return nil, err
	}
	return q.sight(right, e.Bundle(), new(query.Witness))
}

func (q inquiry) sight(right record.Right, bundle string, w *query.Witness) (_ *access.Sight, failure error) {
	leftover := func(asked query.Question) (filter access.Filter) {
		w.Doubtful = false
		if err := q.run.Leftover(asked, q.input, w, func(left query.Residual) { filter = filterOf(left) }); err != nil {
			failure = err
		}
		if w.Doubtful {
			return access.Filter{{{Text: "whatever the bundle " + bundle + " decides for each record"}}}
		}
		return filter
	}
	var s access.Sight
	switch right {
	case record.Read:
		s.Rows, s.Masks = leftover(`data.weir.rows = true`), members(leftover(`data.weir.masks[answer]`))
		s.HiddenKeys = !s.Rows.PassesAll() && len(leftover(`data.weir.keys_revealed = true`)) > 0
	case record.Insert, record.Update, record.Delete:
		s.Rows, s.Labels = leftover(`data.weir.rows_written = true`), members(leftover(`data.weir.row_labels[answer]`))
	default:
		return nil, nil
	}
	return &s, failure
}

// filterOf words a residual so that equal rules read alike, wherever they stand in their bundles.
func filterOf(left query.Residual) access.Filter {
	var helpers []string
	for _, module := range left.Support {
		for _, rule := range module.Rules {
			helpers = append(helpers, renumber(written(rule)))
		}
	}
	slices.Sort(helpers)
	filter := access.Filter{}
	for _, body := range left.Queries {
		all := []access.Condition{}
		for _, expr := range body {
			all = append(all, conditionOf(expr))
		}
		// Conditions that share a variable or a helper mean nothing one by one.
		if whole := (access.Filter{all}).String(); generated.MatchString(whole) || strings.Contains(whole, "data.partial.") {
			if whole = renumber(whole); strings.Contains(whole, "data.partial.") {
				whole += ", given " + strings.Join(helpers, "; ")
			}
			all = []access.Condition{{Text: strings.ReplaceAll(whole, "data.partial.", "")}}
		}
		filter = append(filter, all)
	}
	slices.SortFunc(filter, func(a, b []access.Condition) int {
		return strings.Compare(access.Filter{a}.String(), access.Filter{b}.String())
	})
	return filter
}

var generated = regexp.MustCompile(`__local\w*?\d+__\d*|\$\w+|\b_term_\w+|\bx_\w*\d\b`)

func renumber(text string) string {
	var seen []string
	return generated.ReplaceAllStringFunc(text, func(name string) string {
		if !slices.Contains(seen, name) {
			seen = append(seen, name)
		}
		return fmt.Sprint("v", slices.Index(seen, name)+1)
	})
}

var lineBreaks = regexp.MustCompile(`\s*\n\s*`)

// written is Rego on one line.
func written(node fmt.Stringer) string {
	text, err := format.AstWithOpts(node, format.Opts{IgnoreLocations: true, RegoVersion: ast.RegoV1})
	if err != nil {
		return node.String()
	}
	return lineBreaks.ReplaceAllString(strings.TrimSpace(string(text)), " ")
}

func conditionOf(expr *ast.Expr) access.Condition {
	c := access.Condition{Text: written(expr)}
	if expr.Negated || len(expr.With) > 0 || !expr.IsCall() || len(expr.Operands()) != 2 {
		return c
	}
	operator, field, constant := expr.Operator().String(), expr.Operand(0), expr.Operand(1)
	isEquality := operator == ast.Equality.Name || operator == ast.Equal.Name
	if isEquality && ast.IsConstant(field.Value) {
		field, constant = constant, field
	}
	if isEquality && field.Equal(ast.VarTerm("answer")) {
		return access.Condition{Text: memberPrefix + written(constant)}
	}
	if _, isRef := field.Value.(ast.Ref); !isRef || !field.IsGround() || !ast.IsConstant(constant.Value) {
		return c
	}
	list, isList := constant.Value.(interface{ Foreach(func(*ast.Term)) })
	_, isNumber := constant.Value.(ast.Number)
	switch {
	case isEquality:
		c = access.Condition{Text: written(field) + " == " + written(constant), Operator: "in", Values: []string{constant.String()}}
	case operator == ast.Member.Name && isList:
		c.Operator = "in"
		list.Foreach(func(value *ast.Term) { c.Values = append(c.Values, value.String()) })
	case isNumber && bounds[operator] != "":
		c.Operator, c.Values = bounds[operator], []string{constant.String()}
	default:
		return c
	}
	c.Field = field.String()
	return c
}

var bounds = map[string]string{ast.LessThan.Name: "<", ast.LessThanEq.Name: "<=", ast.GreaterThan.Name: ">", ast.GreaterThanEq.Name: ">="}

const memberPrefix = "answer = "

// members words each alternative of a set as "MEMBER" or "MEMBER if CONDITIONS".
func members(f access.Filter) (texts []string) {
	for _, all := range f {
		i := slices.IndexFunc(all, func(c access.Condition) bool { return strings.HasPrefix(c.Text, memberPrefix) })
		if i < 0 || len(all) == 1 {
			texts = append(texts, strings.TrimPrefix(access.Filter{all}.String(), memberPrefix))
			continue
		}
		rest := access.Filter{slices.Delete(slices.Clone(all), i, i+1)}
		texts = append(texts, strings.TrimPrefix(all[i].Text, memberPrefix)+" if "+rest.String())
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
