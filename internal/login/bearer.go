package login

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/weirproxy/weir/internal/record"
)

// Bearer logs in with a token that arrived over TLS or loopback: the OIDC issuer's,
// a user's, or an emergency login, which only this method takes.
func (s *Service) Bearer(ctx context.Context, peer Peer, token record.Secret) (*Session, error) {
	a := s.attempt("bearer token", peer)
	if !peer.private() {
		return a.conclude(errNeedsTLS)
	}
	if emergencyForm.has(token) {
		return a.emergency(ctx, token)
	}
	return a.bearer(ctx, bearerMessage{token: token})
}

// oauthBearer is the first step of OAUTHBEARER (RFC 7628). A bad token gets a
// challenge, and the login fails when the client has acknowledged that.
func (a *attempt) oauthBearer(ctx context.Context, token []byte) (outcome, error) {
	message, ok := parseBearerMessage(token)
	if !ok {
		return outcome{}, a.fail(ctx, errMalformed)
	}
	session, err := a.bearer(ctx, message)
	if errors.Is(err, ErrFailed) && !errors.As(err, new(refusal)) {
		return outcome{
			reply: []byte(`{"status":"invalid_token"}`),
			next:  func(context.Context, []byte) (outcome, error) { return outcome{}, ErrFailed },
		}, nil
	}
	return outcome{reply: []byte{}, session: session}, err
}

// bearer checks first and throttles only failures, since tokens cannot be guessed.
func (a *attempt) bearer(ctx context.Context, message bearerMessage) (*Session, error) {
	switch {
	case tokenForm.has(message.token):
		return a.ownToken(ctx, message)
	case emergencyForm.has(message.token):
		return nil, a.fail(ctx, refusal{errors.New("cannot log in: an emergency login is good for the control API only")})
	case a.issuer == nil:
		return nil, a.fail(ctx, rejection("the token is not one of Weir's, and no OIDC issuer is configured"))
	}
	var err error
	if a.identity, a.validity, err = a.issuer.verify(ctx, message.token); err != nil {
		return nil, a.fail(ctx, err)
	}
	a.claim(a.identity.Name, record.ByToken)
	a.choice = message.roles
	switch {
	case a.hasPassword():
		return nil, a.fail(ctx, rejection("the token names a user who has a password in the catalog; logins.oidc.user_prefix keeps the two apart"))
	case !a.actsAsItself(message.authzID, strings.TrimPrefix(a.identity.Name, a.issuer.UserPrefix)):
		return nil, a.fail(ctx, errAuthzID)
	}
	return a.conclude(nil)
}

type bearerMessage struct {
	authzID string
	token   record.Secret
	roles   *string
}

var (
	bearerHeader = regexp.MustCompile(`^[ny],(?:a=([^,]*))?,$`)
	saslName     = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// parseBearerMessage ignores extensions that it does not know, as the RFC demands.
func parseBearerMessage(raw []byte) (message bearerMessage, ok bool) {
	if len(raw) > maxToken {
		return message, false
	}
	text, ended := strings.CutSuffix(string(raw), "\x01\x01")
	fields := strings.Split(text, "\x01")
	header := bearerHeader.FindStringSubmatch(fields[0])
	if !ended || header == nil {
		return message, false
	}
	pairs := map[string]string{}
	for _, field := range fields[1:] {
		key, value, found := strings.Cut(field, "=")
		if _, repeated := pairs[key]; !found || repeated {
			return message, false
		}
		pairs[key] = value
	}
	scheme, token, _ := strings.Cut(pairs["auth"], " ")
	message = bearerMessage{authzID: saslName.Replace(header[1]), token: record.Secret(strings.TrimLeft(token, " "))}
	if roles, chose := pairs["roles"]; chose {
		message.roles = &roles
	}
	return message, strings.EqualFold(scheme, "Bearer") && message.token != ""
}
