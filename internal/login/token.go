package login

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jws"
	"github.com/lestrrat-go/jwx/v3/jwt"

	"github.com/weirproxy/weir/internal/record"
)

// algorithms has no HMAC, for which the issuer's public key would be the secret.
var algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519"}

const errNotJWT = rejection("the token is not a signed JWT")

// verify returns whom a token stands for, and until when. Once the signature is
// good it returns the name with an error too, for the event. The library's errors
// may quote the token, so none is passed on.
func (i *issuer) verify(ctx context.Context, token record.Secret) (record.Identity, validity, error) {
	payload, err := i.checkSignature(ctx, []byte(token.Reveal()))
	if err != nil {
		return record.Identity{}, validity{}, err
	}
	var all claims
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	if decoder.Decode(&all) != nil {
		return record.Identity{}, validity{}, errNotJWT
	}
	identity, identityErr := i.identity(all)
	valid, err := i.checkValidity(payload)
	return identity, valid, cmp.Or(err, identityErr)
}

func (i *issuer) checkSignature(ctx context.Context, token []byte) (payload []byte, err error) {
	if len(token) > maxToken {
		return nil, rejection("the token is too long")
	}
	message, err := jws.Parse(token, jws.WithCompact())
	if err != nil || len(message.Signatures()) != 1 {
		return nil, errNotJWT
	}
	header := message.Signatures()[0].ProtectedHeaders()
	algorithm, _ := header.Algorithm()
	if !slices.Contains(algorithms, algorithm.String()) {
		return nil, rejection("the token is not signed with a public-key algorithm")
	}
	if critical, _ := header.Critical(); len(critical) > 0 {
		return nil, rejection("the token demands an extension")
	}
	id, _ := header.KeyID()
	keys, err := i.keysFor(ctx, id)
	if err != nil {
		return nil, err
	}
	return verifyWithAny(token, algorithm, keys)
}

func verifyWithAny(token []byte, algorithm jwa.SignatureAlgorithm, keys []signingKey) ([]byte, error) {
	for _, key := range keys {
		if key.algorithm != "" && key.algorithm != algorithm.String() {
			continue
		}
		if payload, err := jws.Verify(token, jws.WithCompact(), jws.WithKey(algorithm, key.public)); err == nil {
			return payload, nil
		}
	}
	return nil, rejection("no key of the issuer signed the token")
}

func (i *issuer) checkValidity(payload []byte) (valid validity, _ error) {
	token := jwt.New()
	if json.Unmarshal(payload, token) != nil {
		return valid, errNotJWT
	}
	valid.issued, _ = token.IssuedAt()
	valid.expires, _ = token.Expiration()
	err := jwt.Validate(token, jwt.WithIssuer(i.Issuer), jwt.WithAudience(i.Audience),
		jwt.WithClock(jwt.ClockFunc(i.now)), jwt.WithAcceptableSkew(clockSkew))
	switch {
	case !i.now().Before(valid.expires):
		return valid, rejection("the token has expired, or does not say when it will")
	case errors.Is(err, jwt.InvalidIssuerError()):
		return valid, rejection("the token names another issuer")
	case errors.Is(err, jwt.InvalidAudienceError()):
		return valid, rejection("the token is for another audience")
	case err != nil:
		return valid, rejection("the token is not valid yet")
	}
	return valid, nil
}

func (i *issuer) identity(all claims) (identity record.Identity, err error) {
	userClaim := cmp.Or(i.UserClaim, "sub")
	name, _ := all.at(userClaim).(string)
	if name == "" {
		return identity, rejection(fmt.Sprintf("the token has no text in the claim %q", userClaim))
	}
	identity.Name = i.UserPrefix + name
	if userClaim == "email" && fmt.Sprint(all["email_verified"]) == "false" {
		return identity, rejection("the issuer has not verified the e-mail address")
	}
	if identity.ClaimedRoles, err = all.roles(i.RolesClaim); err != nil {
		return identity, err
	}
	for attribute, path := range i.AttributeClaims {
		switch value := all.at(path).(type) {
		case nil:
		case string, json.Number, bool:
			if identity.Attributes == nil {
				identity.Attributes = map[string]string{}
			}
			identity.Attributes[attribute] = fmt.Sprint(value)
		default: // to leave it out could slip past a rule that denies
			return identity, rejection(fmt.Sprintf("the claim %q is a list or an object, which an attribute cannot hold", path))
		}
	}
	return identity, nil
}

type claims map[string]any

// at follows a path such as realm_access.roles. A claim's own name may have dots
// in it too, as https://example.com/roles does.
func (c claims) at(path string) any {
	if value, ok := c[path]; ok {
		return value
	}
	for i := range len(path) {
		if inner, ok := c[path[:i]].(map[string]any); ok && path[i] == '.' {
			if value := claims(inner).at(path[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// roles reads a list of names, or one text of names between spaces, as scope is.
func (c claims) roles(path string) ([]string, error) {
	if path == "" {
		return nil, nil
	}
	bad := rejection(fmt.Sprintf("the claim %q is not a list of at most %d names", path, maxClaimed))
	var roles []string
	switch value := c.at(path).(type) {
	case nil:
	case string:
		roles = strings.Fields(value)
	case []any:
		for _, element := range value {
			role, ok := element.(string)
			if !ok {
				return nil, bad
			}
			roles = append(roles, role)
		}
	default:
		return nil, bad
	}
	if len(roles) > maxClaimed {
		return nil, bad
	}
	slices.Sort(roles)
	return slices.Compact(roles), nil
}
