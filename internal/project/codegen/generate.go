package codegen

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/postedit"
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
	// Changed holds, by absolute path, the files that are out of date. One that is current for the
	// controller-gen that wrote it is not among them.
	Changed map[string][]byte
	// Outputs are the paths of those and of the rest.
	Outputs  []string
	Warnings []finding.Finding
	// LosesRules is set when writing would remove permissions that may have been added by hand.
	LosesRules bool

	roles map[string][]byte
	// handEdits are the permissions that were added to a role since slipway last wrote it.
	handEdits []finding.Finding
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

	r := &Result{Changed: map[string][]byte{}, Warnings: slices.Concat(recipes.notes, m.Warnings), roles: map[string][]byte{}}
	r.Outputs = slices.Sorted(maps.Keys(m.Outputs))
	edits := postedit.After(postedit.ControllerGen, p.Dir)
	hasOtherWriter := UsesControllerGen(p) || m.hasOtherWriter()
	var refusals []finding.Finding
	for _, path := range r.Outputs {
		before, _ := atomicfile.ReadFile(path)
		isRole := slices.Contains(m.Roles, path)
		if isRole {
			r.roles[path] = m.Outputs[path]
		}
		// A checkout may have turned the line ends.
		committed, generated := plainLineEnds(before), plainLineEnds(m.Outputs[path])
		if bytes.Equal(committed, generated) {
			continue
		}
		c := comparison{path: path, committed: committed, generated: generated, writer: writerOf(path), edits: edits.Of(path)}
		if earlier := m.Earlier[path]; earlier.Content != nil && earlier.Writer == c.writer {
			c.generated = earlier.Content
		}
		fileState := outdated
		if hasOtherWriter && before != nil {
			fileState = c.state()
		}
		at := finding.Position{File: path}
		switch {
		case fileState == current:
			continue
		case fileState == outdatedAndEdited:
			refusals = append(refusals, finding.New(finding.Error, finding.Stale, "this file is out of date, and writing it would undo the Makefile's edit to it").
				At(at).WithFix("run `make generate manifests`, or make the edit with a marker or a kustomize patch"))
		case len(c.edits) > 0:
			r.Warnings = append(r.Warnings, finding.New(finding.Warning, finding.Generate, "the Makefile goes on to edit this file, which slipway does not").
				At(at).WithFix("run `make generate manifests`"))
		}
		r.Changed[path] = m.Outputs[path]
		if isRole && before != nil {
			lost := lostRules(path, before, m.Outputs[path])
			if isEditedSinceWritten(path, before) {
				r.handEdits = append(r.handEdits, lost...)
			} else {
				r.Warnings = append(r.Warnings, lost...)
			}
			r.LosesRules = r.LosesRules || len(lost) > 0
		}
	}
	if len(refusals) > 0 {
		return nil, finding.Invalid(refusals)
	}
	return r, nil
}

func plainLineEnds(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }

// Defer returns the files that have changed, for the caller to write later, or not at all. It refuses as Write does.
func (r *Result) Defer() (map[string][]byte, error) {
	for _, content := range r.roles {
		recogniseRole(content)
	}
	return r.Changed, r.refuseToLoseEdits()
}

func (r *Result) refuseToLoseEdits() error {
	refusals := slices.Clone(r.handEdits)
	for i := range refusals {
		refusals[i].Severity = finding.Error
		refusals[i].Fix += "; to drop it, take it out of this file"
	}
	return finding.Errors(refusals)
}

// Write writes the files that have changed: all of them, or none. It refuses to remove a permission
// that is known to have been added by hand.
func (r *Result) Write() error {
	if err := r.refuseToLoseEdits(); err != nil {
		return err
	}
	if err := atomicfile.WriteAll(r.Changed, 0o644); err != nil {
		return err
	}
	for path, content := range r.roles {
		rememberRole(path, content)
	}
	return nil
}
