// Package console is the web console's files. They call the control API as the person who has
// logged in, so the console has no right, and no view, of its own.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
)

//go:embed files
var files embed.FS

// Trusted types leave a script no way to turn text into markup, even by mistake.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The system's own table may say otherwise, and a browser runs no module of another type.
var types = map[string]string{".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

// AddTo serves the page at the root, and what it loads under /console.
func AddTo(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, "index.html") })
	mux.HandleFunc("GET /console/{file...}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, r.PathValue("file")) })
}

func serve(w http.ResponseWriter, r *http.Request, name string) {
	text, err := fs.ReadFile(files, "files/"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	for header, value := range map[string]string{
		"Content-Type":                 types[path.Ext(name)],
		"Content-Security-Policy":      policy,
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Referrer-Policy":              "no-referrer",
		"X-Content-Type-Options":       "nosniff",
		"Cache-Control":                "no-cache",
	} {
		w.Header().Set(header, value)
	}
	_, _ = w.Write(text) // fails only if the browser has gone
}
