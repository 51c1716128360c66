// Package console serves the web console: static files, which anybody may fetch, and which do all
// that they do through the admin API.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/gorilla/mux"
)

//go:embed web
var web embed.FS

const folder = "/console"

// policy lets the page use only what comes from its own origin, and never make markup of a string.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes does not leave them to the machine's tables, since a browser refuses a module of the wrong type.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Route adds the console to router: at /, and at /console/ for a broker whose root is a SOAP endpoint.
func Route(router *mux.Router) {
	get := func(path string, handler http.Handler) {
		router.Handle(path, handler).Methods(http.MethodGet, http.MethodHead)
	}
	_ = fs.WalkDir(web, "web", func(name string, entry fs.DirEntry, _ error) error { // what is embedded can be read
		content, _ := web.ReadFile(name)
		switch {
		case name == "web/index.html":
			get("/", withSlash(file(name, content)))
			get(folder, withSlash(file(name, bytes.ReplaceAll(content, []byte(`="console/`), []byte(`="`)))))
		case !entry.IsDir():
			get(folder+strings.TrimPrefix(name, "web"), file(name, content))
		}
		return nil
	})
}

func file(name string, content []byte) http.HandlerFunc {
	headers := map[string]string{
		"Content-Type":                 mediaTypes[path.Ext(name)],
		"Content-Security-Policy":      policy,
		"X-Content-Type-Options":       "nosniff",
		"Referrer-Policy":              "no-referrer",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Cache-Control":                "no-cache", // so that an upgrade shows at once
		"ETag":                         fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)),
	}
	return func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

// withSlash has the browser's address end in a slash, which the page's relative URLs need.
// The redirect is relative too, since a proxy may have taken a prefix off.
func withSlash(page http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if asked, err := url.ParseRequestURI(r.RequestURI); err == nil && asked.Path != "" && !strings.HasSuffix(asked.Path, "/") {
			w.Header().Set("Location", "./"+path.Base(asked.EscapedPath())+"/")
			w.WriteHeader(http.StatusFound)
			return
		}
		page(w, r)
	}
}
