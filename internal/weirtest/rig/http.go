package rig

import (
	"io"
	"net/http"
)

// An Answer is a whole one, over HTTP.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// HTTP sends a request with no body and no login, but for headers, which are names and values in turn.
func (r *Rig) HTTP(method, url string, headers ...string) Answer {
	r.t.Helper()
	config, err := r.Admin.Profile.TLS()
	r.Must(err)
	req, err := http.NewRequestWithContext(r.Context(), method, url, nil)
	r.Must(err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(req)
	r.Must(err)
	defer res.Body.Close()
	read, err := io.ReadAll(res.Body)
	r.Must(err)
	return Answer{res.StatusCode, res.Header, string(read)}
}
