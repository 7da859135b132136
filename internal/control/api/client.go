package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const maxResponseBytes = 256 << 20

// A Client calls one gateway's control API. A refusal is an *Error; after any
// other error, a change may or may not have been made.
type Client struct {
	base           string
	user, password string
	http           *http.Client
}

// NewClient returns a client of the API at an https URL. With no password, it
// logs in by the certificate in config.
func NewClient(address string, config *tls.Config, user, password string) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, fmt.Errorf("the control API's address must look like %q", "https://HOST:PORT")
	}
	return &Client{
		base: strings.TrimSuffix(address, "/") + "/v1/", user: user, password: password,
		http: &http.Client{
			Transport: &http.Transport{TLSClientConfig: config},
			// The API never redirects, and a password must not follow whatever does.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Streams lists the streams that the caller may discover.
func (c *Client) Streams(ctx context.Context) ([]Stream, error) {
	return call[[]Stream](ctx, c, http.MethodGet, "streams", nil)
}

// Stream describes one stream.
func (c *Client) Stream(ctx context.Context, name string) (StreamDetail, error) {
	return call[StreamDetail](ctx, c, http.MethodGet, "streams/"+escape(name), nil)
}

// CreateStream creates a topic and its stream.
func (c *Client) CreateStream(ctx context.Context, req CreateStream) (StreamDetail, error) {
	return call[StreamDetail](ctx, c, http.MethodPost, "streams", req)
}

// AlterStream changes a stream's settings.
func (c *Client) AlterStream(ctx context.Context, name string, req AlterStream) (StreamDetail, error) {
	return call[StreamDetail](ctx, c, http.MethodPatch, "streams/"+escape(name), req)
}

// DropStream deletes a stream with its topic.
func (c *Client) DropStream(ctx context.Context, name string) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, "streams/"+escape(name), nil)
}

// Attach puts existing topics under Weir.
func (c *Client) Attach(ctx context.Context, req Attach) (Attached, error) {
	return call[Attached](ctx, c, http.MethodPost, "attach", req)
}

// Detach forgets a stream and leaves its topic.
func (c *Client) Detach(ctx context.Context, name string, req Detach) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodPost, "streams/"+escape(name)+"/detach", req)
}

// Users lists the users that the caller may discover.
func (c *Client) Users(ctx context.Context) ([]User, error) {
	return call[[]User](ctx, c, http.MethodGet, "users", nil)
}

// User describes one user.
func (c *Client) User(ctx context.Context, name string) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodGet, "users/"+escape(name), nil)
}

// CreateUser creates a user.
func (c *Client) CreateUser(ctx context.Context, req CreateUser) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodPost, "users", req)
}

// AlterUser changes a user's roles and relays, and withdraws its keys.
func (c *Client) AlterUser(ctx context.Context, name string, req AlterUser) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodPatch, "users/"+escape(name), req)
}

// SetPassword replaces a user's password.
func (c *Client) SetPassword(ctx context.Context, name string, req SetPassword) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodPut, "users/"+escape(name)+"/password", req)
}

// Enrol adds a source key to a user.
func (c *Client) Enrol(ctx context.Context, name string, key PublicKey) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodPost, "users/"+escape(name)+"/keys", key)
}

// DropUser removes a user with its grants.
func (c *Client) DropUser(ctx context.Context, name string) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, "users/"+escape(name), nil)
}

// Roles lists the roles that the caller may discover.
func (c *Client) Roles(ctx context.Context) ([]Role, error) {
	return call[[]Role](ctx, c, http.MethodGet, "roles", nil)
}

// Role describes one role.
func (c *Client) Role(ctx context.Context, name string) (RoleDetail, error) {
	return call[RoleDetail](ctx, c, http.MethodGet, "roles/"+escape(name), nil)
}

// CreateRole creates a role.
func (c *Client) CreateRole(ctx context.Context, req Role) (RoleDetail, error) {
	return call[RoleDetail](ctx, c, http.MethodPost, "roles", req)
}

// AlterRole changes what a role inherits.
func (c *Client) AlterRole(ctx context.Context, name string, req AlterRole) (RoleDetail, error) {
	return call[RoleDetail](ctx, c, http.MethodPatch, "roles/"+escape(name), req)
}

// DropRole removes a role with its grants.
func (c *Client) DropRole(ctx context.Context, name string) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, "roles/"+escape(name), nil)
}

// Grants lists the grants that the caller holds or may change. An object or
// holder that is not empty narrows the list to the grants that reach it.
func (c *Client) Grants(ctx context.Context, object, holder string) ([]Grant, error) {
	query := url.Values{"object": {object}, "holder": {holder}}
	return call[[]Grant](ctx, c, http.MethodGet, "grants?"+query.Encode(), nil)
}

// Grant gives rights, and returns those that are new.
func (c *Client) Grant(ctx context.Context, req Rights) (Granted, error) {
	return call[Granted](ctx, c, http.MethodPost, "grant", req)
}

// Revoke takes rights away.
func (c *Client) Revoke(ctx context.Context, req Rights) (Granted, error) {
	return call[Granted](ctx, c, http.MethodPost, "revoke", req)
}

// Import turns the broker's ACLs into users and grants.
func (c *Client) Import(ctx context.Context, req Import) (Plan, error) {
	return call[Plan](ctx, c, http.MethodPost, "import", req)
}

// Suggest returns the grants that would allow what this replica observed, and
// with apply makes them.
func (c *Client) Suggest(ctx context.Context, apply bool) (Plan, error) {
	if apply {
		return call[Plan](ctx, c, http.MethodPost, "suggestions", struct{}{})
	}
	return call[Plan](ctx, c, http.MethodGet, "suggestions", nil)
}

// escape makes a name one path segment. Dots are escaped so that none is "..".
func escape(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func call[Response any](ctx context.Context, c *Client, method, path string, request any) (response Response, err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return response, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return response, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.password != "" {
		req.SetBasicAuth(c.user, c.password)
	}
	res, err := c.http.Do(req)
	if err != nil {
		return response, fmt.Errorf("cannot reach the control API: %w\nhint: check that the gateway runs, and the profile's \"control\" and \"ca\"", err)
	}
	defer res.Body.Close()

	answer := json.NewDecoder(io.LimitReader(res.Body, maxResponseBytes))
	if res.StatusCode != http.StatusOK {
		refusal := &Error{Status: res.StatusCode}
		if answer.Decode(refusal) != nil || refusal.Message == "" {
			return response, fmt.Errorf("%s answered with HTTP status %d, and not as Weir's control API does", c.base, res.StatusCode)
		}
		return response, refusal
	}
	if err := answer.Decode(&response); err != nil {
		return response, fmt.Errorf("cannot read the answer from %s: %w", c.base, err)
	}
	return response, nil
}
