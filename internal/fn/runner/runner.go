// Package runner turns what names a function into one that can be called: a built-in, a script, an executable or an image.
package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/builtin"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/image/store"
)

// DefaultTimeout is how long one function may run, as with kpt.
const DefaultTimeout = 5 * time.Minute

// Spec names a function. It has one of Image, Script and Exec.
type Spec struct {
	Image, Script string
	Exec          []string
	// Dir is where an executable runs, and what relative paths start from. It is empty for the working directory.
	Dir string
	// Env holds NAME=VALUE, or NAME for the value that slipway has.
	Env     []string
	Mounts  []Mount
	Network bool
	// Pos is where it is declared.
	Pos finding.Position
}

func (s Spec) String() string { return cmp.Or(s.Image, s.Script, strings.Join(s.Exec, " ")) }

func (s Spec) reject(message, fix string) error {
	return finding.Reject(finding.Function, s.Pos, message, fix)
}

// Pull says when an image is fetched from its registry.
type Pull string

// The policies, in kpt's words.
const (
	IfNotPresent Pull = "IfNotPresent"
	Always       Pull = "Always"
	Never        Pull = "Never"
)

// Runner holds what the user allows and prefers. Its zero value runs only what is sealed off.
type Runner struct {
	AllowExec, AllowNetwork bool
	// NoBuiltins runs the images of the functions that are built in.
	NoBuiltins    bool
	AsCurrentUser bool
	// Prefix goes before an image's name that has no slash, unless the store has that image.
	Prefix string
	Pull   Pull
	Remote store.Remote
	// Engine is docker, podman or nerdctl, to use that in any case.
	Engine string
	// NetworkName is the engine's network for a function that may have one.
	NetworkName string
	Timeout     time.Duration
}

// program runs a function's process, and returns its exit code.
type program func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error)

// Load returns a function, or says why it may not run. What it writes beside its answer goes to stderr.
func (r Runner) Load(s Spec, config *yaml.Node, stderr io.Writer) (_ krm.Function, err error) {
	if s.Network && !r.AllowNetwork {
		return nil, s.reject(s.String()+" asks for the network, and did not run", "pass --network if you trust it")
	}
	if s, err = s.settled(); err != nil {
		return nil, err
	}
	var run program
	switch {
	case s.Script != "":
		run, err = r.script(s)
	case s.Exec != nil:
		run, err = r.executable(s)
	default:
		function, whyNot := r.builtin(s, config, stderr)
		if function != nil {
			return function, nil
		}
		run, err = r.image(s, whyNot)
	}
	if err != nil {
		return nil, err
	}
	return krm.OverWire(func(ctx context.Context, stdin []byte) ([]byte, error) {
		limit := cmp.Or(r.Timeout, DefaultTimeout)
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer time.AfterFunc(limit, func() {
			cancel(s.reject(fmt.Sprintf("it did not finish in %s", limit), "look for an endless loop, or raise --timeout"))
		}).Stop()
		stdout := bounded{overflow: func() {
			cancel(s.reject(fmt.Sprintf("it wrote more than the limit of %d MiB", krm.MaxListSize>>20), "look for an endless loop"))
		}}
		code, err := run(ctx, bytes.NewReader(stdin), &stdout, stderr)
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return nil, err
		} else if code != 0 {
			err = krm.Failure{Code: code}
		}
		return stdout.data, err
	}), nil
}

// builtin returns the function that stands for an image. If it declines to, the reason is for an image that cannot be had.
func (r Runner) builtin(s Spec, config *yaml.Node, stderr io.Writer) (_ krm.Function, whyNot string) {
	hasImage := !strings.HasPrefix(s.Image, "builtins/") // kpt's own have none
	if hasImage && (r.NoBuiltins || r.hasOwnPrefix() && !strings.Contains(s.Image, "/")) {
		return nil, ""
	}
	host := builtin.Host{Env: s.Env, Mounts: map[string]string{}, Network: s.Network, Remote: r.Remote, Timeout: r.Timeout, Stderr: stderr}
	for _, m := range s.Mounts {
		if m.Type == "bind" {
			host.Mounts[path.Clean(m.Target)] = m.Source
		}
	}
	return builtin.Find(s.Image, config, host)
}

func (r Runner) hasOwnPrefix() bool {
	return r.Prefix != "" && strings.TrimSuffix(r.Prefix, "/") != builtin.Catalog
}

// bounded collects a function's answer, up to the limit.
type bounded struct {
	data     []byte
	overflow func()
}

func (b *bounded) Write(more []byte) (int, error) {
	if len(b.data)+len(more) > krm.MaxListSize {
		b.overflow()
		return 0, errors.New("too much output")
	}
	b.data = append(b.data, more...)
	return len(more), nil
}
