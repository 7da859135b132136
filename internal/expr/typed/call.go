package typed

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/record/plural"
)

// ErrNoFunction says that no function has the name.
var ErrNoFunction = errors.New("there is no such function")

// An ArgumentError says what is wrong with a call.
type ArgumentError struct {
	Index   int // of the argument at fault, or 0 if there are none
	Message string
}

func (e *ArgumentError) Error() string { return e.Message }

// A function is an operator or a function of SQL.
type function struct {
	least, most int // arguments
	// check gives the call its Type, and casts its Args.
	check   func(c *checker)
	compile func(e *Expr) Func
	// fails, unless it is nil, says whether a call can fail for some arguments.
	fails func(e *Expr) bool
}

func always(*Expr) bool { return true }

// functions is filled by the files that define them.
var functions = map[string]function{}

// define takes names that are separated by commas.
func define(names string, f function) {
	for name := range strings.SplitSeq(names, ",") {
		functions[name] = f
	}
}

// Functions lists the names that are called with parentheses, in order.
func Functions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(functions)), func(name string) bool {
		return !isWord(name) || slices.Contains([]string{"AND", "OR", "NOT", "IN", "CASE", "LIKE", "SIMILAR", "ITEM"}, name)
	})
}

// Call checks an operator or a function against its arguments, and casts them as it needs.
// A call on literals becomes a literal, unless it fails.
func Call(name string, args ...*Expr) (*Expr, error) {
	if name == "!=" {
		name = "<>"
	}
	f, ok := functions[name]
	if !ok {
		return nil, refuseName(name)
	}
	c := checker{Expr: &Expr{Op: name, Args: slices.Clone(args)}}
	if len(args) < f.least || len(args) > f.most {
		c.refuse(max(min(len(args)-1, f.most), 0), "%s takes %s, not %d\nhint: see docs/sql-functions.md", name, f.arity(), len(args))
	} else {
		f.check(&c)
	}
	if c.err != nil {
		return nil, c.err
	}
	return fold(c.Expr), nil
}

func refuseName(name string) error {
	switch name {
	case "NOW", "CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME", "LOCALTIME", "LOCALTIMESTAMP", "CURRENT_ROW_TIMESTAMP", "PROCTIME":
		return refuseClock(name)
	case "RAND", "RAND_INTEGER", "RANDOM", "UUID":
		return &ArgumentError{Message: name + " is random, and a query must give the same results when it runs again\n" +
			"hint: derive a value from the event, as with MD5(id) or MOD(@offset, 10)"}
	}
	return ErrNoFunction
}

func refuseClock(name string) error {
	return &ArgumentError{Message: name + " reads the clock, and a query must give the same results when it runs again\n" +
		"hint: use @timestamp, the time of the event's record"}
}

func (f function) arity() string {
	if f.most == f.least {
		return plural.Of(f.least, "argument")
	}
	return fmt.Sprintf("%d to %d arguments", f.least, f.most)
}

// fold leaves to run time what fails, and what is large or slow, so that checking stays cheap.
func fold(e *Expr) *Expr {
	if slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op != OpLiteral }) {
		return e
	}
	env := Env{folding: true}
	v := Compile(e)(&env)
	if env.Err != nil || len(v.B) > maxFolded {
		return e
	}
	v.B = bytes.Clone(v.B)
	return Literal(v, e.Type)
}
