package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/script"
)

// script compiles a file. It may then read its own directory and the mounts, and write nothing.
func (r Runner) script(s Spec) (program, error) {
	file, err := s.path(s.Script)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(file); err != nil || info.IsDir() {
		return nil, s.reject("there is no script at "+finding.Relative(file), "name a JavaScript or TypeScript file")
	}
	options := script.Options{InputDir: filepath.Dir(file), Timeout: r.Timeout}
	for _, m := range s.Mounts {
		if m.RW || m.Type != "bind" {
			return nil, s.reject("a script can only read files of this machine, so it cannot have the mount at "+m.Target, "use type=bind, without rw=true")
		}
		options.Mounts = append(options.Mounts, script.Mount{Source: m.Source, Target: m.Target})
	}
	if len(s.Env) > 0 || s.Network {
		return nil, s.reject("a script has no environment and no network", "put what it needs in its config")
	}
	compiled, err := script.Compile(file)
	return func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		options.Stdin, options.Stdout, options.Stderr = stdin, stdout, stderr
		err := script.Run(ctx, compiled, options)
		if _, rejected := errors.AsType[script.Verdict](err); rejected { // its results say why
			return 1, nil
		}
		return 0, err
	}, err
}
