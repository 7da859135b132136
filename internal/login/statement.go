package login

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/weirproxy/weir/internal/record"
)

// A Signer makes the gateway's signatures.
type Signer interface {
	Sign(ctx context.Context, domain string, message []byte) ([]byte, error)
}

// A Verifier checks them.
type Verifier interface {
	Verify(domain string, message, signature []byte) error
}

// A statement is what Weir signs in a token of its own. It is written as a JWT, because
// Kafka's clients read sub, iat and exp from a token before they send it.
type statement struct {
	ID       record.ID       `json:"jti"`
	Issuer   string          `json:"iss,omitempty"`
	Subject  string          `json:"sub"`
	Issued   int64           `json:"iat"`
	Expires  int64           `json:"exp"`
	Permits  []record.Permit `json:"permits,omitempty"`
	Revision uint64          `json:"revision,omitempty"` // of the catalog, with the token in it
}

// A form is one use of statements. Each signs in a domain of its own, so that none
// can pass for another.
type form struct{ domain, prefix string }

var (
	base64url     = base64.RawURLEncoding.Strict()
	tokenForm     = newForm("token")
	emergencyForm = newForm("emergency")
)

func newForm(domain string) form {
	return form{domain, base64url.EncodeToString([]byte(`{"alg":"WEIR1","typ":"weir-`+domain+`+jwt"}`)) + "."}
}

func (f form) has(token record.Secret) bool { return strings.HasPrefix(token.Reveal(), f.prefix) }

func (f form) sign(ctx context.Context, keys Signer, s statement) (record.Secret, error) {
	claims, _ := json.Marshal(s) // plain data
	signed := f.prefix + base64url.EncodeToString(claims)
	if len(signed) > maxOwnToken {
		return "", fmt.Errorf("%w: it would have %d bytes, and the limit is %d\nhint: use a pattern in place of many names", ErrTokenTooLong, len(signed), maxOwnToken)
	}
	signature, err := keys.Sign(ctx, f.domain, []byte(signed))
	if err != nil {
		return "", err
	}
	return record.Secret(signed + "." + base64url.EncodeToString(signature)), nil
}

// ErrTokenTooLong reports a token that no client could send.
var ErrTokenTooLong = errors.New("the token is too long")

// open parses nothing that is not signed.
func (f form) open(keys Verifier, token record.Secret) (s statement, err error) {
	const errForged = rejection("the token does not bear this installation's signature")
	rest, ours := strings.CutPrefix(token.Reveal(), f.prefix)
	claims, encoded, _ := strings.Cut(rest, ".")
	if keys == nil || !ours || len(token) > maxToken {
		return s, errForged
	}
	signature, err := base64url.DecodeString(encoded)
	if err != nil || keys.Verify(f.domain, []byte(f.prefix+claims), signature) != nil {
		return s, errForged
	}
	text, err := base64url.DecodeString(claims)
	if err != nil || json.Unmarshal(text, &s) != nil {
		return statement{}, rejection("a later release made the token")
	}
	return s, nil
}
