package query

import (
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
)

// A Question is a Rego query that sets the variable "answer".
type Question string

// Questions compiles each Question once. It serves one Rules only. Its zero value is ready.
type Questions struct{ compiled sync.Map }

// Ask answers a question as Run.Eval answers an entry.
func (q *Questions) Ask(run *Run, question Question, input ast.Object) (ast.Value, error) {
	body, err := q.compile(run.Rules, question)
	if err != nil {
		return nil, err
	}
	return run.answer(run.query(body, input), input, false)
}

func (q *Questions) compile(rules *Rules, question Question) (ast.Body, error) {
	if body, ok := q.compiled.Load(question); ok {
		return body.(ast.Body), nil
	}
	body, err := ast.ParseBody(string(question))
	if err == nil {
		body, err = rules.bundle.Compiler.QueryCompiler().Compile(body)
	}
	if err == nil {
		q.compiled.Store(question, body)
	}
	return body, err
}
