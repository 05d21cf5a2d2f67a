package server

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/web/rest"
)

var (
	hostedPath = lazy.Regexp(`^/[A-Za-z0-9][\w-]*$`)
	ownPaths   = []string{"/ws", "/clew", "/applicationhistory", "/conf", "/jmx", "/logs", "/logLevel", "/metrics", "/prom", "/stacks", "/healthz", "/readyz"}
)

// hostedPages returns the handlers of web applications that are only files, such as the Tez UI, by their patterns.
func (s *Server) hostedPages() (map[string]http.Handler, error) {
	r, handlers := s.Config.Reader(), map[string]http.Handler{}
	for _, name := range r.List(prefix + "ui-names") {
		pathKey, diskKey := prefix+"ui-web-path."+name, prefix+"ui-on-disk-path."+name
		path := strings.TrimSuffix(cmp.Or(r.String(pathKey), "/"+name), "/")
		pattern := "GET " + path + "/"
		if !hostedPath().MatchString(path) || slices.Contains(ownPaths, path) || handlers[pattern] != nil {
			r.Fail(pathKey, "a path of one word that nothing else has, such as /tez-ui")
		} else if files, closer, err := openPages(r.String(diskKey)); err != nil {
			r.Fail(diskKey, fmt.Sprintf("a directory or a web archive: %v", err))
		} else {
			context.AfterFunc(s.Running, func() { _ = closer.Close() })
			handlers[pattern] = http.StripPrefix(path, servePages(files))
		}
	}
	return handlers, r.Err()
}

func openPages(path string) (fs.FS, io.Closer, error) {
	if root, err := os.OpenRoot(path); err == nil {
		return root.FS(), root, nil
	}
	archive, err := zip.OpenReader(path)
	return archive, archive, err
}

// servePages keeps back what a servlet container does. It does not use http.FileServerFS, as an archive's files cannot seek.
func servePages(files fs.FS) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, "/")
		if name == "" || strings.HasSuffix(name, "/") {
			name += "index.html"
		}
		top, _, _ := strings.Cut(strings.ToUpper(name), "/")
		content, err := fs.ReadFile(files, name)
		if err != nil || top == "WEB-INF" || top == "META-INF" {
			rest.WriteError(w, r, rest.NotFound.Errorf("there is no page %.200s", name))
			return
		}
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}
