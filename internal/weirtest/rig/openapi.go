package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weirproxy/weir/internal/control"
)

// operations finds a request's part of the API's description, in which no answer may have a further field.
var operations = sync.OnceValue(func() func(*http.Request) *openapi3.Operation {
	doc, err := openapi3.NewLoader().LoadFromData(control.Description)
	if err != nil {
		panic(err)
	}
	for _, schema := range doc.Components.Schemas {
		schema.Value.WithoutAdditionalProperties()
	}
	mux, byPattern := http.NewServeMux(), map[string]*openapi3.Operation{}
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			byPattern[method+" "+path] = op
			mux.Handle(method+" "+path, http.NotFoundHandler())
		}
	}
	return func(r *http.Request) *openapi3.Operation {
		_, pattern := mux.Handler(r)
		return byPattern[pattern]
	}
})

// A conforming transport fails its test if an exchange with the control API is not as openapi.json says.
type conforming struct {
	*http.Transport
	t testing.TB
}

func (c conforming) RoundTrip(r *http.Request) (*http.Response, error) {
	res, err := c.Transport.RoundTrip(r)
	op := operations()(r)
	if err != nil || op == nil && res.StatusCode == http.StatusNotFound {
		return res, err
	}
	if err := conforms(op, r, res); err != nil {
		c.t.Errorf("%s %s is not as openapi.json says: %v", r.Method, r.URL.Path, err)
	}
	return res, nil
}

func conforms(op *openapi3.Operation, r *http.Request, res *http.Response) error {
	if op == nil {
		return fmt.Errorf("it has the status %d, and no description", res.StatusCode)
	}
	described := op.Responses.Default()
	if res.StatusCode == http.StatusOK {
		described = op.Responses.Status(http.StatusOK)
		if op.RequestBody != nil {
			sent, _ := r.GetBody() // it is in memory
			if err := fits(op.RequestBody.Value.Content["application/json"], sent); err != nil {
				return fmt.Errorf("the request: %w", err)
			}
		}
	}
	mediaType := res.Header.Get("Content-Type")
	switch form := described.Value.Content[mediaType]; {
	case form == nil:
		return fmt.Errorf("the answer has the type %q", mediaType)
	case mediaType != "application/json": // lines may never end
		return nil
	default:
		body, err := io.ReadAll(res.Body)
		res.Body.Close()
		if res.Body = io.NopCloser(bytes.NewReader(body)); err != nil {
			return nil // the client finds it cut short
		}
		return fits(form, bytes.NewReader(body))
	}
}

func fits(form *openapi3.MediaType, body io.Reader) error {
	var value any
	if err := json.NewDecoder(body).Decode(&value); err != nil {
		return err
	}
	return form.Schema.Value.VisitJSON(value)
}
