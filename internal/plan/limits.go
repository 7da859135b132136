package plan

// The limits on one query, besides those of package sql. docs/limits.md lists them.
const (
	maxNodes          = 500           // operators in a plan
	maxExpanded       = 20 * maxNodes // the same, with each view written out wherever it is used
	maxColumns        = 4096          // in any row
	maxHeight         = 1000          // of an expression
	maxOverlap        = 10_000        // windows that hold one row
	maxCountWindow    = 1_000_000     // rows
	maxPatternSymbols = 100
	maxOffset         = 1000 // rows by which LAG, LEAD, FIRST, LAST and PREV may look away

	// maxSteps bounds the work of planning. Copying a column is one step, and checking a part of
	// an expression is bindSteps.
	maxSteps  = 1_000_000
	bindSteps = 4

	// longestSpan is far beyond any calendar, and keeps sums of times and spans within 64 bits.
	longestSpan = 1 << 50
)
