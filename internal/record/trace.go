package record

import "regexp"

// The headers of W3C Trace Context.
const (
	traceParent   = "traceparent"
	traceState    = "tracestate"
	maxTraceState = 512
)

var traceParentForm = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// Trace returns a copy of the trace headers. Without a well-formed parent there are none.
func (h Headers) Trace() (trace Headers) {
	var parent, state []byte
	for name, value := range h.All() {
		switch string(name) {
		case traceParent:
			parent = value
		case traceState:
			state = value
		}
	}
	if parent == nil || !traceParentForm.Match(parent) {
		return trace
	}
	if trace.Add(traceParent, parent); len(state) > 0 && len(state) <= maxTraceState {
		trace.Add(traceState, state)
	}
	return trace
}
