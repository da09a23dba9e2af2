// Command server is a guestbook. Anyone may read and sign it, and whoever knows the password may clear it.
package main

import (
	"crypto/subtle"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"time"
)

const longestEntry = 1000

type book struct{ title, file, password string }

func main() {
	b := book{password: os.Getenv("PASSWORD")}
	flag.StringVar(&b.title, "title", "", "what stands above the entries")
	flag.StringVar(&b.file, "file", "/data/entries", "where the entries are kept")
	flag.Parse()
	server := &http.Server{Addr: ":8080", Handler: b.routes(), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

func (b book) routes() http.Handler {
	routes := http.NewServeMux()
	handle := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	handle("GET /", b.read)
	handle("POST /", b.sign)
	handle("DELETE /", b.clear)
	return routes
}

func (b book) read(w http.ResponseWriter, _ *http.Request) error {
	entries, err := os.ReadFile(b.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, err = fmt.Fprintf(w, "%s\n%s", b.title, entries)
	return err
}

func (b book) sign(_ http.ResponseWriter, r *http.Request) error {
	entry, err := io.ReadAll(io.LimitReader(r.Body, longestEntry))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(b.file, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s\n", entry)
	return errors.Join(err, file.Close())
}

func (b book) clear(w http.ResponseWriter, r *http.Request) error {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("X-Password")), []byte(b.password)) == 0 {
		w.WriteHeader(http.StatusForbidden)
		return nil
	}
	return os.WriteFile(b.file, nil, 0o600)
}
