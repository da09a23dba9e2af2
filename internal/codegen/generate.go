package codegen

import (
	"bytes"
	"context"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/internal/atomicfile"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
)

// Version is the controller-gen whose output this package gives.
const Version = "v0.23.0"

// Part is what to generate.
type Part string

// The parts. Code is the deep copy methods, and ManifestsOnly the CRDs, roles and webhook configurations.
const (
	Everything    Part = ""
	Code          Part = "code"
	ManifestsOnly Part = "manifests"
)

// Result is what the generators would write.
type Result struct {
	// Changed holds, by absolute path, the files that differ from those on disk.
	Changed map[string][]byte
	// Files counts those and the rest.
	Files    int
	Warnings []finding.Finding
	// LosesRules is set when writing would remove permissions that may have been added by hand.
	LosesRules bool

	roles map[string][]byte
}

// Generate runs the project's controller-gen calls in memory. When no input has changed since
// the last time, it loads no package.
func Generate(ctx context.Context, p *project.Project, part Part) (*Result, error) {
	recipes := readRecipes(p)
	key, err := fingerprint(p, recipes.calls, part)
	if err != nil {
		return nil, err
	}
	m := recall(p, part)
	if !m.matches(key) {
		if m, err = run(ctx, p, recipes, part); err != nil {
			return nil, err
		}
		m.Key = key
		m.remember(p, part)
	}

	r := &Result{Changed: map[string][]byte{}, Files: len(m.Outputs), Warnings: slices.Concat(recipes.notes, m.Warnings), roles: map[string][]byte{}}
	for _, path := range slices.Sorted(maps.Keys(m.Outputs)) {
		before, _ := os.ReadFile(path)
		isRole := slices.Contains(m.Roles, path)
		if isRole {
			r.roles[path] = m.Outputs[path]
		}
		// A checkout may have turned the line ends.
		if bytes.Equal(bytes.ReplaceAll(before, []byte("\r\n"), []byte("\n")), bytes.ReplaceAll(m.Outputs[path], []byte("\r\n"), []byte("\n"))) {
			continue
		}
		if r.Changed[path] = m.Outputs[path]; isRole && before != nil {
			lost := lostRules(path, before, m.Outputs[path])
			r.Warnings, r.LosesRules = append(r.Warnings, lost...), r.LosesRules || len(lost) > 0
		}
	}
	return r, nil
}

// Defer returns the files that have changed, for the caller to write later, or not at all.
func (r *Result) Defer() map[string][]byte {
	for _, content := range r.roles {
		recogniseRole(content)
	}
	return r.Changed
}

// Write writes the files that have changed: all of them, or none.
func (r *Result) Write() error {
	if err := atomicfile.WriteAll(r.Changed, 0o644); err != nil {
		return err
	}
	for path, content := range r.roles {
		rememberRole(path, content)
	}
	return nil
}

var stamp = regexp.MustCompile(`(?m)^ +(controller-gen.kubebuilder.io/version: .*|creationTimestamp: null)\n|^// \+build .*\n`)

// Equivalent reports whether two generated files differ only in which controller-gen wrote them.
func Equivalent(a, b []byte) bool {
	return bytes.Equal(bytes.TrimSpace(stamp.ReplaceAll(a, nil)), bytes.TrimSpace(stamp.ReplaceAll(b, nil)))
}
