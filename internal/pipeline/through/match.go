package through

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/sql"
)

var errTooLong = fmt.Errorf("the text is over the limit of %d bytes", sql.MaxLength)

// matches returns a condition for each tag. A tag that is given twice may have either value.
func (v *View) matches(pairs []string) (terms []*expr.Expr, err error) {
	if len(pairs) > maxMatches {
		return nil, fmt.Errorf("--match is given %d times, and the limit is %d\nhint: IN, in --where, takes a longer list", len(pairs), maxMatches)
	}
	var tags []string
	for _, pair := range pairs {
		tag, term, err := v.match(pair)
		if err != nil {
			return nil, fmt.Errorf("in --match %.60q: %w", pair, err)
		}
		if i := slices.Index(tags, tag); i >= 0 {
			terms[i] = expr.Any(terms[i], term)
		} else {
			tags, terms = append(tags, tag), append(terms, term)
		}
	}
	return terms, nil
}

func (v *View) match(pair string) (tag string, term *expr.Expr, err error) {
	tag, value, ok := strings.Cut(pair, "=")
	switch {
	case len(pair) > sql.MaxLength:
		return "", nil, errTooLong
	case !ok || tag == "" || tag != strings.TrimSpace(tag) || strings.ContainsAny(tag, "*?[<>!") || strings.HasPrefix(value, "="):
		return "", nil, errors.New("write a field, = and a value, with no space before the =\nhint: as in symbol=AC*; --where takes any other test")
	}
	path, err := v.bind(columnOf(tag))
	if err != nil {
		return "", nil, err
	}
	if !strings.ContainsAny(value, `*?\`) {
		return tag, expr.Compare(expr.Equal, expr.Column(path), expr.Const(text([]byte(value)))), nil
	}
	pattern, ok := sql.Wildcards(value, '*', '?', '\\')
	if !ok {
		return "", nil, errors.New("the value ends in a backslash\nhint: write two for one")
	}
	term, err = expr.Matches(expr.Column(path), pattern)
	return tag, term, err
}

// columnOf reads names between dots. A header's name may hold dots itself.
func columnOf(tag string) *sql.Column {
	c := &sql.Column{}
	tag, c.Meta = strings.CutPrefix(tag, "@")
	names := strings.Split(tag, ".")
	if c.Meta && strings.EqualFold(names[0], theHeaders) {
		names = strings.SplitN(tag, ".", 2)
	}
	for _, name := range names {
		c.Path = append(c.Path, expr.Member(name))
	}
	return c
}

func searchValue(pattern string) (*expr.Expr, error) {
	if len(pattern) > sql.MaxLength {
		return nil, errTooLong
	}
	search, err := expr.Matches(expr.Column(expr.Path{expr.Member(theBytes)}), pattern)
	if err != nil {
		return nil, fmt.Errorf("%w\nhint: the syntax is RE2's, which has no lookaround and no backreferences", err)
	}
	return search, nil
}
