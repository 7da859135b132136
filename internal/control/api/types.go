// Package api is the control API as its callers see it: the JSON of every
// request and response, and a client. No response holds a credential, but for a new token.
//
// In a request to create or alter, an absent field leaves the default or the
// present value.
package api

// An Error is the body of every response that is not a success.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
	Hint    string `json:"hint,omitempty"`
	// Warnings are what the caller is asked to confirm, with status 428.
	Warnings []string `json:"warnings,omitempty"`
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + "\nhint: " + e.Hint
}

// An Outcome is part of the answer to every change.
type Outcome struct {
	// Revision is the catalog's, with the change in it.
	Revision uint64   `json:"revision"`
	Warnings []string `json:"warnings,omitempty"`
}

// The values of a stream's Signatures.
const (
	Required = "required"
	Optional = "optional"
)

// Skipped is something that was left out, and why.
type Skipped struct {
	What string `json:"what"`
	Why  string `json:"why"`
}
