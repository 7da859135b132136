// Package facts is the data document that rules read: staff's data, and one
// revision of the catalog as data.catalog.
//
// The catalog is converted a piece at a time, when a rule asks for the piece. So
// a new revision costs nothing, and a decision costs only what it reads.
package facts

import (
	"context"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"

	"github.com/weirproxy/weir/internal/catalog"
)

// A Store is a storage.Store that never changes, and so is its own transaction.
type Store struct {
	storage.WritesNotSupported
	storage.PolicyNotSupported
	storage.TriggersNotSupported

	Data    ast.Object
	Catalog *catalog.State
}

var errNotFound = &storage.Error{Code: storage.NotFoundErr}

// Read returns the ast.Value at path.
func (s *Store) Read(_ context.Context, _ storage.Transaction, path storage.Path) (any, error) {
	var found *ast.Term
	switch {
	case len(path) == 0:
		all := s.Data.Copy()
		all.Insert(ast.StringTerm("catalog"), readCatalog(s.Catalog, nil))
		return all, nil
	case path[0] == "catalog":
		found = readCatalog(s.Catalog, path[1:])
	default:
		found = descend(ast.NewTerm(s.Data), path)
	}
	if found == nil {
		return nil, errNotFound
	}
	return found.Value, nil
}

// descend returns what is at path within term, or nil.
func descend(term *ast.Term, path []string) *ast.Term {
	if term == nil || len(path) == 0 {
		return term
	}
	switch v := term.Value.(type) {
	case ast.Object:
		return descend(v.Get(ast.InternedTerm(path[0])), path[1:])
	case *ast.Array:
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < v.Len() {
			return descend(v.Elem(i), path[1:])
		}
	}
	return nil
}

// ID implements storage.Transaction.
func (s *Store) ID() uint64 { return s.Catalog.Revision }

// NewTransaction returns s.
func (s *Store) NewTransaction(context.Context, ...storage.TransactionParams) (storage.Transaction, error) {
	return s, nil
}

// Commit has nothing to do.
func (*Store) Commit(context.Context, storage.Transaction) error { return nil }

// Abort has nothing to do.
func (*Store) Abort(context.Context, storage.Transaction) {}

// Truncate is refused.
func (*Store) Truncate(context.Context, storage.Transaction, storage.TransactionParams, storage.Iterator) error {
	return &storage.Error{Code: storage.WritesNotSupportedErr}
}
