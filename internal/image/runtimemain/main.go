// Package runtimemain is slipway-runtime. It answers to the two names that OLM calls in a catalog's pod,
// and runs the script of a function's image.
package runtimemain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/catalog/server"
	"github.com/slipway-dev/slipway/internal/finding"
)

// Main runs the process and returns its exit code.
func Main() int {
	if filepath.Base(os.Args[0]) == "grpc_health_probe" {
		return probe(os.Args[1:])
	}
	if len(os.Args) == 3 && os.Args[1] == "script" {
		return script(os.Args[2])
	}
	if err := serve(os.Args[1:]); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func serve(args []string) error {
	o := server.Options{Host: os.Getenv(server.HostVariable)}
	flags := pflag.NewFlagSet("serve DIR", pflag.ContinueOnError)
	o.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() != 2 || flags.Arg(0) != "serve" {
		return errors.New("this is slipway-runtime, whose commands are `serve DIR` and `script PROGRAM`; `slipway catalog` has opm's others")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return server.Serve(ctx, flags.Arg(1), o, func(address string, warnings []finding.Finding) {
		for _, f := range warnings {
			fmt.Fprintln(os.Stderr, f)
		}
		fmt.Fprintf(os.Stderr, "Serving %s at %s\n", flags.Arg(1), address)
	})
}
