package runtimemain

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/script/engine"
)

// script runs a program as a KRM function. The container confines it, so it may read by any absolute path.
func script(file string) int {
	err := runScript(file)
	if err == nil {
		return 0
	}
	findings := finding.From(err)
	if findings == nil {
		fmt.Fprintln(os.Stderr, err)
	}
	for _, f := range findings {
		fmt.Fprintln(os.Stderr, f)
		for line := range strings.Lines(f.Evidence) {
			fmt.Fprintln(os.Stderr, "   ", strings.TrimSpace(line))
		}
		if f.Fix != "" {
			fmt.Fprintln(os.Stderr, "    "+finding.FixLine(f.Fix))
		}
	}
	return 1
}

func runScript(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	p, err := engine.Decode(data)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return engine.Run(ctx, p, engine.Options{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		InputDir: filepath.Dir(file), Mounts: []engine.Mount{{Source: "/", Target: "/"}},
	})
}
