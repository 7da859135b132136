package policies

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
)

// maxLabel bounds a label's text, in bytes.
const maxLabel = 255

const (
	askedLattice  query.Question = `answer = {"levels": data.oxrbac.levels, "categories": data.oxrbac.categories}`
	askedReadsAt  query.Question = `answer = data.oxrbac.reads_at(input.label)`
	askedWritesAt query.Question = `answer = data.oxrbac.writes_at(input.label)`
)

var (
	lattices    = declareMemo[lattice]()
	labelNames  = declareMemo[string]()
	joins       = declareMemo[record.Label]()
	labelReads  = declareMemo[bool]()
	labelWrites = declareMemo[bool]()

	// nobody asks the questions whose answer is the same for all.
	nobody = record.NewPrincipal(record.Identity{Name: "-"})
)

// A lattice is the labels that the bundle declares.
type lattice struct {
	Levels     []string `json:"levels"` // lowest first
	Categories []string `json:"categories"`
}

func (e *Engine) lattice(r *revision) (lattice, error) {
	return recall(e, r, lattices.of(r), nobody, "", record.Object{}, func(_ *Engine, run *query.Run, input ast.Object) (l lattice, err error) {
		if err = r.askInto(&l, nil, run, askedLattice, input); err == nil && len(l.Levels) == 0 {
			err = errShape
		}
		return l, err
	})
}

// parse forgives case, spaces, order and repeats.
func (l lattice) parse(text string) (rank int, categories []string, err error) {
	if len(text) > maxLabel {
		return 0, nil, fmt.Errorf("a label of %d bytes is over the limit of %d", len(text), maxLabel)
	}
	written := record.Label(strings.ToLower(text))
	level := cmp.Or(strings.TrimSpace(written.Level()), l.Levels[0])
	if rank = slices.Index(l.Levels, level); rank < 0 {
		return 0, nil, fmt.Errorf("%q is not a level\nhint: write LEVEL or LEVEL:CATEGORY,…, with one of %s", level, strings.Join(l.Levels, ", "))
	}
	for _, category := range written.Categories() {
		if category = strings.TrimSpace(category); !slices.Contains(l.Categories, category) {
			return 0, nil, fmt.Errorf("%q is not a category\nhint: declare it under labels.categories in the policy's data", category)
		}
		categories = append(categories, category)
	}
	return rank, categories, nil
}

func (l lattice) label(rank int, categories []string) (record.Label, error) {
	text := ""
	if rank > 0 {
		text = l.Levels[rank]
	}
	if slices.Sort(categories); len(categories) > 0 {
		text += ":" + strings.Join(slices.Compact(categories), ",")
	}
	if len(text) > maxLabel {
		return "", fmt.Errorf("a label of %d bytes is over the limit of %d", len(text), maxLabel)
	}
	return record.Label(text), nil
}

// Label returns the canonical form of a label. It refuses levels and categories
// that the bundle does not declare.
func (e *Engine) Label(text string) (record.Label, error) {
	return e.Join(record.Label(text), "")
}

// Join returns the lowest label that is at least as high as both a and b.
func (e *Engine) Join(a, b record.Label) (record.Label, error) {
	if a == "" && b == "" {
		return "", nil
	}
	r := e.revision()
	if known, ok := joins.of(r).Get(question{principal: string(a), about: string(b)}); ok {
		return known.answer, known.err
	}
	l, err := e.lattice(r)
	if err != nil {
		return "", fmt.Errorf("cannot work out the policy's labels: %w", err)
	}
	// The texts may be part of a request, whose memory is used again.
	q := question{principal: strings.Clone(string(a)), about: strings.Clone(string(b))}
	rankA, ofA, errA := l.parse(q.principal)
	rankB, ofB, errB := l.parse(q.about)
	if err := cmp.Or(errA, errB); err != nil {
		return "", err
	}
	joined, err := l.label(max(rankA, rankB), append(ofA, ofB...))
	joins.of(r).Put(q, outcome[record.Label]{joined, err}, sizeOf(q, nil), always, always)
	return joined, err
}

// LabelName writes a label for people, with its level even if that is the lowest.
func (e *Engine) LabelName(label record.Label) string {
	if label.Level() != "" {
		return string(label)
	}
	r := e.revision()
	l, err := e.lattice(r)
	switch {
	case err != nil:
		return string(label)
	case label == "":
		return l.Levels[0]
	}
	q := question{about: string(label)}
	known, ok := labelNames.of(r).Get(q)
	if !ok {
		q.about = strings.Clone(q.about)
		known = labelNames.of(r).Put(q, outcome[string]{answer: l.Levels[0] + q.about}, sizeOf(q, nil), always, always)
	}
	return known.answer
}

// ReadsAt reports whether p's clearance reaches a record's label: there is no
// reading up. An error, such as a level that is no longer declared, is a fault
// and not a refusal.
func (e *Engine) ReadsAt(p *record.Principal, stream string, label record.Label) (bool, error) {
	if label == "" {
		return true, nil
	}
	return e.askOfLabel(labelReads, askedReadsAt, p, record.Read, stream, label)
}

// WritesAt decides whether p may write a record with this label, given that Allow
// lets it write there. Writing below its clearance takes the declassify right.
func (e *Engine) WritesAt(p *record.Principal, stream string, label record.Label) (d record.Decision, declassified bool) {
	writes, err := e.askOfLabel(labelWrites, askedWritesAt, p, record.Insert, stream, label)
	switch {
	case err != nil:
		return undecided, false
	case writes:
		return record.Decision{Allowed: true}, false
	case e.Allow(p, record.Declassify, record.Stream.Named(stream)).Allowed:
		return record.Decision{Allowed: true}, true
	}
	return record.Decision{Reason: "the record's label is below the session's clearance, and writing down takes the declassify right"}, false
}

func (e *Engine) askOfLabel(kind memoKind[bool], asked query.Question, p *record.Principal, right record.Right, stream string, label record.Label) (bool, error) {
	r := e.revision()
	return recallAbout(e, r, kind.of(r), p, right, record.Stream.Named(stream), string(label), func(e *Engine, run *query.Run, input ast.Object) (bool, error) {
		if _, err := e.Label(string(label)); err != nil {
			return false, err
		}
		input.Insert(ast.InternedTerm("label"), ast.StringTerm(string(label)))
		answer, err := r.questions.Ask(run, asked, input)
		return answer == ast.Boolean(true), err
	})
}
