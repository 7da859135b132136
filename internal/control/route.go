package control

import (
	"context"
	"io"
	"maps"
	"mime"
	"net/http"
	"reflect"
)

var routes = map[string]handler{}

// route adds to the API. Each file calls it from init, for what it handles.
func route(handlers map[string]handler) { maps.Copy(routes, handlers) }

// A handler answers one request from a caller who has logged in. The rest of it is for the API's description.
type handler struct {
	serve             func(*caller, *http.Request) (any, error)
	request, response reflect.Type
	parameters        []string
}

// asked makes a handler that reads the given parameters from the URL's query.
func asked[Response any](do func(*caller, *http.Request) (Response, error), parameters ...string) handler {
	serve := func(c *caller, r *http.Request) (any, error) { return do(c, r) }
	return handler{serve: serve, response: reflect.TypeFor[Response](), parameters: parameters}
}

func list[Response any](do func(*caller) Response) handler {
	return asked(func(c *caller, _ *http.Request) (Response, error) { return do(c), nil })
}

func get[Response any](do func(*caller, context.Context) (Response, error)) handler {
	return asked(func(c *caller, r *http.Request) (Response, error) { return do(c, r.Context()) })
}

func named[Response any](do func(*caller, context.Context, string) (Response, error)) handler {
	return asked(func(c *caller, r *http.Request) (Response, error) { return do(c, r.Context(), r.PathValue("name")) })
}

func post[Request, Response any](do func(*caller, context.Context, Request) (Response, error)) handler {
	return edit(func(c *caller, ctx context.Context, _ string, req Request) (Response, error) {
		return do(c, ctx, req)
	})
}

func edit[Request, Response any](do func(*caller, context.Context, string, Request) (Response, error)) handler {
	h := asked(func(c *caller, r *http.Request) (none Response, _ error) {
		// No form can send this type, so no web page can spend a browser's login.
		if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
			return none, refuse(http.StatusUnsupportedMediaType, "a change must have the Content-Type application/json")
		}
		var req Request
		if err := decode(r.Body, &req); err != nil {
			return none, err
		}
		return do(c, r.Context(), r.PathValue("name"), req)
	})
	h.request = reflect.TypeFor[Request]()
	return h
}

// jsonLines is an answer that is written as it is made, and takes as long as it takes.
type jsonLines[Line any] func(context.Context, io.Writer) error

// A liner is a jsonLines of any kind.
type liner interface {
	write(context.Context, io.Writer) error
	line() reflect.Type
}

func (l jsonLines[Line]) write(ctx context.Context, w io.Writer) error { return l(ctx, w) }

func (jsonLines[Line]) line() reflect.Type { return reflect.TypeFor[Line]() }
