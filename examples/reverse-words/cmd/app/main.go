// Command app serves Reverse Words on port APP_PORT.
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/slipway-dev/slipway/examples/reverse-words/internal/app"
)

// Set by the linker.
var version, commit, buildTime = "unknown", "unknown", "unknown"

const patience = 10 * time.Second

func main() {
	cert := flag.String("cert", "", "a certificate file; with -key, it turns on TLS")
	key := flag.String("key", "", "the certificate's key file")
	flag.Parse()
	if err := serve(*cert, *key); err != nil {
		log.Fatal(err)
	}
}

func serve(cert, key string) error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	server := &http.Server{
		Addr: ":" + cmp.Or(os.Getenv("APP_PORT"), "8080"), ReadHeaderTimeout: patience,
		Handler: app.Handler(app.Info{Release: cmp.Or(os.Getenv("RELEASE"), "NotSet"), Version: version, BuildTime: buildTime, Commit: commit, Hostname: hostname}),
	}
	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() {
		log.Printf("Reverse Words %s listens on %s", version, server.Addr)
		if cert != "" || key != "" {
			failed <- server.ListenAndServeTLS(cert, key)
		} else {
			failed <- server.ListenAndServe()
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-stopped.Done():
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		return server.Shutdown(ctx)
	}
}
