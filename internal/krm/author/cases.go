package author

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/krm"
	"github.com/slipway-dev/slipway/internal/krm/pipeline"
	"github.com/slipway-dev/slipway/internal/krm/runner"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/textdiff"
)

// Case is a directory that holds input/, perhaps config.yaml, and either expected/ or error.txt.
type Case struct {
	Dir string
	// Step is the function under test. If it names none, the input's Kptfile is rendered.
	Step pipeline.Step
}

// Cases returns those in dir/testdata. Unless step names a function, it is dir's function.ts or function.js, if there is one.
func Cases(dir string, step pipeline.Step) (cases []Case, err error) {
	for _, name := range []string{"function.ts", "function.js"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil && step.String() == "" {
			step.Script = filepath.Join(dir, name)
		}
	}
	entries, _ := os.ReadDir(filepath.Join(dir, "testdata"))
	for _, e := range entries {
		if e.IsDir() {
			cases = append(cases, Case{filepath.Join(dir, "testdata", e.Name()), step})
		}
	}
	if cases == nil {
		return nil, finding.Reject(finding.Function, finding.Position{File: dir}, "found no test case", "put manifests in testdata/NAME/input, and run again with --update")
	}
	return cases, nil
}

// Check runs the case, which changes none of its files. It returns how the outcome differs from
// what is expected, as a finding.Invalid, and the changes that would make that the expectation.
func (c Case) Check(ctx context.Context, r runner.Runner) (update map[string][]byte, err error) {
	expected, errorFile := filepath.Join(c.Dir, "expected"), filepath.Join(c.Dir, "error.txt")
	p, err := krm.Read(filepath.Join(c.Dir, "input"), true)
	if err != nil {
		return nil, err
	}
	got, failure := c.outcome(ctx, r, p)
	// A script that does not compile, or throws, has not turned its input down.
	if invalid := finding.From(failure); failure != nil && (invalid == nil || invalid[len(invalid)-1].Rule != finding.Function) {
		return nil, failure
	}
	want, err := readTree(expected)
	message, noMessage := manifest.ReadText(errorFile)
	if err != nil {
		return nil, err
	}
	update = map[string][]byte{}
	var diff strings.Builder
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want))))) {
		before, after := manifest.Normalize(want[name]), manifest.Normalize(got[name])
		if (want[name] == nil) != (got[name] == nil) || !slices.Equal(before, after) {
			update[filepath.Join(expected, name)] = got[name]
			diff.WriteString(textdiff.Unified("expected/"+name, "got/"+name, string(before), string(after)))
		}
	}
	mismatch := func(message, evidence string) error {
		return finding.Invalid{finding.New(finding.Error, finding.Function, "%s", message).At(finding.Position{File: c.Dir}).WithEvidence(evidence).
			WithFix("correct the function, or accept this outcome with --update")}
	}
	said := messages(failure)
	switch {
	case failure != nil && (noMessage != nil || !says(said, string(message))):
		update[errorFile] = []byte(said)
		return update, mismatch("the function failed, and error.txt does not expect that", said)
	case failure != nil:
		return nil, nil
	case noMessage == nil:
		update[errorFile] = nil
		return update, mismatch("the function passed, and error.txt expects a failure", "")
	case len(update) > 0:
		return update, mismatch("the files differ from expected/", diff.String())
	}
	return nil, nil
}

// outcome returns the input's files as the function leaves them.
func (c Case) outcome(ctx context.Context, with runner.Runner, p *krm.Package) (files map[string][]byte, err error) {
	if config, err := krm.ReadOne(filepath.Join(c.Dir, "config.yaml")); err == nil {
		c.Step.Config = config.YNode()
	} else if _, absent := os.Stat(filepath.Join(c.Dir, "config.yaml")); absent == nil {
		return nil, err
	}
	r, items := pipeline.Run{Runner: with, Reporter: &pipeline.Notes{}}, p.Items
	if c.Step.String() == "" {
		items, err = r.Render(ctx, p)
	} else {
		items, err = r.Apply(ctx, c.Step, items)
	}
	if err != nil {
		return nil, err
	}
	changes, err := p.Changes(items)
	if err != nil {
		return nil, err
	}
	if files, err = readTree(p.Dir); err != nil {
		return nil, err
	}
	for path, data := range changes {
		files[strings.TrimPrefix(path, p.Dir+"/")] = data
	}
	return files, nil
}

// messages are those of a failure's errors. The last only sums the others up, and names the function by a path that varies.
func messages(failure error) (text string) {
	invalid := finding.From(finding.Errors(finding.From(failure)))
	for _, f := range invalid[:max(len(invalid)-1, min(len(invalid), 1))] {
		text += f.Message + "\n"
	}
	return text
}

// says reports whether each line of want is part of text. An empty want expects nothing, so it is not met.
func says(text, want string) bool {
	return strings.TrimSpace(want) != "" && !slices.ContainsFunc(strings.Split(want, "\n"), func(line string) bool { return !strings.Contains(text, strings.TrimSpace(line)) })
}

func readTree(dir string) (map[string][]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[name], err = manifest.ReadBytes(filepath.Join(dir, name))
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) && len(files) == 0 {
		err = nil
	}
	return files, err
}
