package policies

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/cache"
	"github.com/weirproxy/weir/policies/internal/query"
)

const (
	// cacheBudget is about how many bytes the answers of each kind may take.
	cacheBudget = 32 << 20
	// What an answer takes besides its question's text, roughly.
	smallAnswer   = 256
	viewAnswer    = 4 << 10
	sessionAnswer = 2 << 10

	// tick is how long an answer is kept if it read the clock or is a failure.
	tick = time.Second
)

// always, as both ends of an answer's life, keeps it as long as its revision.
var always time.Time

// A revision is one bundle with one catalog, and the answers that they have given.
// A change to either starts a new one, so nothing stale needs finding.
type revision struct {
	rules   *query.Rules
	catalog *catalog.State

	questions *query.Questions    // outlive the catalog
	sessions  memo[query.Session] // outlive changes to anything but users and roles
	memos     []any               // by memoKind
	views     memo[*View]
}

// A memoKind finds one memo in any revision. Declare it once, and ask with it:
//
//	var intakes = declareMemo[*Intake]()
//	recall(e, r, intakes.of(r), p, right, object, askIntake)
type memoKind[T any] int

var memoMakers []func(now func() time.Time) any

func declareMemo[T any]() memoKind[T] {
	memoMakers = append(memoMakers, func(now func() time.Time) any { return newMemo[T](now) })
	return memoKind[T](len(memoMakers) - 1)
}

func (k memoKind[T]) of(r *revision) memo[T] { return r.memos[k].(memo[T]) }

type question struct {
	principal string
	about     string // a right, or in the memos of labels a label
	object    record.Object
}

type outcome[T any] struct {
	answer T
	err    error
}

type memo[T any] = *cache.Cache[question, outcome[T]]

func newMemo[T any](now func() time.Time) memo[T] {
	return cache.New[question, outcome[T]](cacheBudget, now)
}

func sizeOf(q question, answer any) int {
	size := len(q.principal) + len(q.object.Name) + len(q.about) + smallAnswer
	if v, ok := answer.(*View); ok && v != nil {
		size += viewAnswer
	} else if _, ok := answer.(query.Session); ok {
		size += sessionAnswer
	}
	return size
}

func (e *Engine) revision() *revision {
	if r := e.current.Load(); r != nil && r.catalog == e.cfg.Catalog() && r.rules == e.rules.Load() {
		return r
	}
	// Look again under the lock, so that a slow caller cannot bring back an older one.
	e.renewing.Lock()
	defer e.renewing.Unlock()
	r, state, rules := e.current.Load(), e.cfg.Catalog(), e.rules.Load()
	if r == nil || r.catalog != state || r.rules != rules {
		r = e.newRevision(r, rules, state)
		e.current.Store(r)
	}
	return r
}

func (e *Engine) newRevision(last *revision, rules *query.Rules, state *catalog.State) *revision {
	r := &revision{rules: rules, catalog: state, questions: &query.Questions{}, views: newMemo[*View](e.cfg.Now)}
	r.sessions = newMemo[query.Session](e.cfg.Now)
	if last != nil && last.rules == rules {
		r.questions = last.questions
		if last.catalog != nil && state != nil && maps.Equal(last.catalog.Roles, state.Roles) && maps.Equal(last.catalog.Users, state.Users) {
			r.sessions = last.sessions
		}
	}
	for _, makeMemo := range memoMakers {
		r.memos = append(r.memos, makeMemo(e.cfg.Now))
	}
	return r
}

// recall returns the remembered answer to a question, or else asks and remembers.
func recall[T any](e *Engine, r *revision, m memo[T], p *record.Principal, right record.Right, object record.Object, ask asker[T]) (answer T, err error) {
	return recallAbout(e, r, m, p, right, object, string(right), ask)
}

// recallAbout is recall for a memo whose answers differ by something other than the right.
func recallAbout[T any](e *Engine, r *revision, m memo[T], p *record.Principal, right record.Right, object record.Object, about string, ask asker[T]) (answer T, err error) {
	if p == nil || r.catalog == nil {
		return answer, errors.New("policy was asked without a principal or a catalog")
	}
	q := question{p.Key(), about, object}
	if known, ok := m.Get(q); ok {
		return known.answer, known.err
	}

	q.object.Name = strings.Clone(object.Name) // it may be part of a large request
	q.about = strings.Clone(about)
	run := &query.Run{Rules: r.rules, Catalog: r.catalog, Now: e.cfg.Now()}
	input, err := query.Input(p, right, q.object)
	if err == nil {
		answer, err = ask(e, run, input)
	}
	var from, until time.Time
	switch {
	case err != nil:
		e.cfg.Events(record.Event{Kind: record.Fault, User: p.Name, Right: right, Object: q.object, Reason: "cannot evaluate policy: " + err.Error()})
		from = e.cfg.Now()
		until = from.Add(tick)
	case run.UsedClock: // ends with the second, so that a rule about 17:00 takes effect at 17:00
		from = run.Now.Truncate(tick)
		until = from.Add(tick)
	}
	known := m.Put(q, outcome[T]{answer, err}, sizeOf(q, answer), from, until)
	return known.answer, known.err
}

// An asker puts one kind of question to the rules.
type asker[T any] func(*Engine, *query.Run, ast.Object) (T, error)

// askInto decodes a question's answer as JSON. Sets become sorted lists.
func (r *revision) askInto(result any, session query.Session, run *query.Run, asked query.Question, input ast.Object) error {
	answer, err := r.questions.AskIn(session, run, asked, input)
	if err != nil {
		return err
	}
	plain, err := ast.JSONWithOpt(answer, ast.JSONOpt{SortSets: true})
	if err != nil {
		return errShape
	}
	if text, err := json.Marshal(plain); err != nil || json.Unmarshal(text, result) != nil {
		return errShape
	}
	return nil
}
