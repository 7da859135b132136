package policies

import "context"

// A Finding is something that "weir policy check" has to say about rows and fields.
type Finding struct {
	// Error is false for what works, but not as well as it could.
	Error   bool   `json:"error"`
	Where   string `json:"where"`
	Message string `json:"message"`
}

// Diagnose looks at the rules for rows and fields as they apply to each user and stream.
func (e *Engine) Diagnose(context.Context) []Finding { return nil } // SCAFFOLD
