package policies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/tester"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/bundle"
	"github.com/weirproxy/weir/policies/internal/facts"
)

// testTimeLimit is generous, since one test may ask many questions. A test of the limit shortens it.
var testTimeLimit = 30 * time.Second

// Check returns what OPA's strict mode objects to in the active bundle, and then
// what Diagnose finds.
func (e *Engine) Check(ctx context.Context) ([]Finding, error) {
	remarks, err := e.active.Load().folder.Strict()
	if err != nil {
		return nil, err
	}
	findings := []Finding{}
	for _, remark := range remarks {
		findings = append(findings, Finding{Error: !remark.Old, Where: remark.Where, Message: remark.Message})
	}
	return append(findings, e.Diagnose(ctx)...), ctx.Err()
}

// A TestResult is the outcome of one test rule.
type TestResult struct {
	Name    string `json:"name"`
	Where   string `json:"where"`
	Passed  bool   `json:"passed"`
	Skipped bool   `json:"skipped,omitempty"`
	// Why is the error, or the expression that did not hold.
	Why string `json:"why,omitempty"`
	// Output is what the test printed.
	Output string `json:"output,omitempty"`
}

// Test runs staff's tests whose names match a regular expression, as "opa test"
// does, with the shipped rules beside them and the catalog as data.catalog.
func (e *Engine) Test(ctx context.Context, matching string) ([]TestResult, error) {
	active := e.active.Load()
	modules, compiler, err := active.folder.WithTests()
	if err != nil {
		return nil, err
	}
	store := &facts.Store{Data: active.compiled.Data, Catalog: e.cfg.Catalog()}
	running, err := tester.NewRunner().SetCompiler(compiler).SetModules(modules).SetStore(store).Filter(matching).
		RaiseBuiltinErrors(true).CapturePrintOutput(true).EnableTracing(true).SetTimeout(testTimeLimit).RunTests(ctx, store)
	if list, ok := errors.AsType[ast.Errors](err); ok {
		return nil, bundle.Located(list)
	} else if err != nil {
		return nil, err
	}
	results := []TestResult{}
	for r := range running {
		results = append(results, resultOf(r))
	}
	slices.SortFunc(results, func(a, b TestResult) int { return cmp.Compare(a.Name, b.Name) })
	return results, ctx.Err()
}

func resultOf(r *tester.Result) TestResult {
	result := TestResult{
		Name: r.Package + "." + r.Name, Where: fmt.Sprintf("%s:%d", r.Location.File, r.Location.Row),
		Passed: r.Pass(), Skipped: r.Skip, Output: string(r.Output),
	}
	if topdown.IsCancel(r.Error) {
		result.Why = fmt.Sprintf("it ran for more than %v", testTimeLimit)
	} else if r.Error != nil {
		result.Why = r.Error.Error()
	} else if at := failedAt(r); r.Fail && at != nil {
		result.Where, result.Why = fmt.Sprintf("%s:%d", at.File, at.Row), "this does not hold: "+string(at.Text)
	}
	return result
}

// failedAt finds the furthest expression of the test's own that evaluation reached.
func failedAt(r *tester.Result) (furthest *ast.Location) {
	for _, event := range r.Trace {
		expr, ok := event.Node.(*ast.Expr)
		if !ok || expr.Location == nil || expr.Location.File != r.Location.File {
			continue
		}
		at := expr.Location
		within := at.Offset >= r.Location.Offset && at.Offset < r.Location.Offset+len(r.Location.Text)
		if within && (furthest == nil || at.Row > furthest.Row || at.Row == furthest.Row && len(at.Text) > len(furthest.Text)) {
			furthest = at
		}
	}
	return furthest
}

// Sources yields the path and text of each of staff's files in the active bundle. The texts must not be changed.
func (e *Engine) Sources() iter.Seq2[string, []byte] { return e.active.Load().folder.Sources }

// Edited returns an engine that is like Fixed's, but with some of staff's files replaced, added or removed. It needs no signature.
func (e *Engine) Edited(ctx context.Context, files map[string]string, remove []string) (*Engine, error) {
	folder, err := e.active.Load().folder.Edit(files, remove)
	if err != nil {
		return nil, err
	}
	state, now := e.cfg.Catalog(), e.cfg.Now()
	edited := &Engine{cfg: Config{
		Catalog: func() *catalog.State { return state }, Schemas: e.cfg.Schemas, Events: func(record.Event) {}, Now: func() time.Time { return now },
	}}
	return edited, edited.activate(ctx, folder)
}

// BuildOptions say what Build adds to the rules.
type BuildOptions struct {
	Revision string
	// SigningKey, if it is set, is a private key in PEM. It signs for Scope.
	SigningKey []byte
	Scope      string
}

// Build packs the active bundle in the form that "opa build" gives one, and returns
// the name under which a gateway will know it.
func (e *Engine) Build(options BuildOptions) (tarball []byte, name string, err error) {
	built, err := e.active.Load().folder.Build(options.Revision)
	if err == nil && options.SigningKey != nil {
		built, err = built.Sign(options.SigningKey, options.Scope, e.cfg.Now())
	}
	if err != nil {
		return nil, "", err
	}
	compiled, err := bundle.Compile(built)
	if err != nil {
		return nil, "", err
	}
	tarball, err = built.Pack()
	return tarball, compiled.Name, err
}
