package catalog

import "github.com/weirproxy/weir/internal/record"

// A Token is the record of a token that was issued and is not revoked.
type Token struct {
	ID record.ID `json:"id"`
}

// Standing is what limits a user's logins.
type Standing struct{}

func (s *State) checkToken(*Token) error { return nil } // SCAFFOLD
