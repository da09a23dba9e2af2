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
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/fn/runner"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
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
		if step.String() == "" && manifest.Exists(filepath.Join(dir, name)) {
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
	p, err := krm.Read(filepath.Join(c.Dir, "input"), true)
	if err != nil {
		return nil, err
	}
	if file := filepath.Join(c.Dir, "config.yaml"); manifest.Exists(file) {
		config, err := krm.ReadOne(file)
		if err != nil {
			return nil, err
		}
		c.Step.Config = config.YNode()
	}
	got, failure := c.outcome(ctx, r, p)
	// A script that does not compile, or throws, has not turned its input down.
	if invalid := finding.From(failure); failure != nil && (invalid == nil || invalid[len(invalid)-1].Rule != finding.Function) {
		return nil, failure
	}
	update, diff, err := compare(filepath.Join(c.Dir, "expected"), got)
	if err != nil {
		return nil, err
	}
	errorFile := filepath.Join(c.Dir, "error.txt")
	message, err := manifest.ReadText(errorFile)
	if err != nil && !manifest.IsMissing(err) {
		return nil, manifest.Unreadable(errorFile, err)
	}
	expectsFailure := err == nil
	mismatch := func(message, evidence string) error {
		return finding.Invalid{finding.New(finding.Error, finding.Function, "%s", message).At(finding.Position{File: c.Dir}).WithEvidence(evidence).
			WithFix("correct the function, or accept this outcome with --update")}
	}
	said := messages(failure)
	switch {
	case failure != nil && !says(said, string(message)):
		update[errorFile] = []byte(said)
		return update, mismatch("the function failed, and error.txt does not expect that", said)
	case failure != nil:
		return nil, nil
	case expectsFailure:
		update[errorFile] = nil
		return update, mismatch("the function passed, and error.txt expects a failure", "")
	case len(update) > 0:
		return update, mismatch("the files differ from expected/", diff)
	}
	return nil, nil
}

// compare returns the changes that would make a directory hold just the files of got, and those as a diff.
func compare(dir string, got map[string][]byte) (changes map[string][]byte, diff string, err error) {
	want, err := readTree(dir)
	if err != nil {
		return nil, "", err
	}
	both := maps.Clone(want)
	maps.Copy(both, got)
	changes = map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(both)) {
		before, after := manifest.Normalize(want[name]), manifest.Normalize(got[name])
		if (want[name] == nil) != (got[name] == nil) || !slices.Equal(before, after) {
			changes[filepath.Join(dir, name)] = got[name]
			diff += textdiff.Redacted("expected/"+name, "got/"+name, string(before), string(after))
		}
	}
	return changes, diff, nil
}

// outcome returns the input's files as the function leaves them.
func (c Case) outcome(ctx context.Context, with runner.Runner, p *krm.Package) (files map[string][]byte, err error) {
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
