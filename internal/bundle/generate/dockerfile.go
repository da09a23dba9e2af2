package generate

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/recipe"
)

// Dockerfile builds the bundle's image with a container engine. It is in the project's directory.
const Dockerfile = "bundle.Dockerfile"

// ExtraLabels returns the labels that people added to the Dockerfile in root, if that is for the bundle in dir.
func ExtraLabels(root, dir string) map[string]string {
	text, _ := manifest.ReadText(filepath.Join(root, Dockerfile)) // most need none
	return withoutKeys(labelsOf(text, relative(root, dir)), isGenerated)
}

// labelsOf returns the labels of a Dockerfile, or nil if it does not copy dir.
func labelsOf(text []byte, dir string) map[string]string {
	if !regexp.MustCompile(`(?mi)^\s*(COPY|ADD)\b.*[\s"](\./)?` + regexp.QuoteMeta(dir) + `[/\s"]`).Match(text) {
		return nil
	}
	return recipe.Labels(string(text))
}

func relative(root, dir string) string {
	root, _ = filepath.Abs(root)
	dir, _ = filepath.Abs(dir)
	if name, err := filepath.Rel(root, dir); err == nil {
		dir = name
	}
	return filepath.ToSlash(dir)
}

var plainValue = regexp.MustCompile(`^[\w./+,:=@-]+$`)

func labelLine(key, value string) string {
	if !plainValue.MatchString(value) {
		value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\n", " ").Replace(value) + `"`
	}
	return "LABEL " + key + "=" + value + "\n"
}

func (j *job) planDockerfile(annotations map[string]string) error {
	path, dir := j.project.Path(Dockerfile), relative(j.project.Dir, j.Source.Name)
	before, err := manifest.ReadText(path)
	if err != nil && !manifest.IsMissing(err) || err == nil && j.KeepMetadata {
		return err
	}
	text, labels := string(before), labelsOf(before, dir)
	extra := slices.Sorted(maps.Keys(withoutKeys(labels, isGenerated)))
	switch {
	case j.fromProject && labels == nil && before != nil:
		j.note(finding.New(finding.Info, finding.Stale, "this file does not copy %s, so it is left as it is", dir).At(finding.Position{File: path}).WithFix("delete it to get a new one"))
		return nil
	case labels == nil || !j.fromProject && len(extra) > 0:
		for _, key := range extra {
			j.noteDropped("label", key, finding.Position{File: path})
		}
		text, labels = newDockerfile(dir, annotations), annotations
	}
	if j.Source.Files[bundle.ScorecardFile] != nil && strings.Contains(text, "/manifests") && !strings.Contains(text, "/tests") {
		text = strings.TrimSuffix(text, "\n") + "\n" + copyLine(dir, "tests/scorecard")
	}
	for _, key := range slices.Concat(bundle.GeneratedKeys, extra) {
		value, wanted := annotations[key]
		// The labels of metrics say nothing that matters, and the user's own need no annotation.
		switch had, has := labels[key]; {
		case has == wanted && had == value || isMetric(key):
		case wanted:
			text = setLabel(text, key, labelLine(key, value))
		case isGenerated(key):
			text = setLabel(text, key, "")
		}
	}
	if text != string(before) {
		j.Changes[path] = []byte(text)
	}
	return nil
}

func newDockerfile(dir string, annotations map[string]string) string {
	text := "FROM scratch\n\n"
	for _, key := range (&bundle.Bundle{Annotations: annotations}).AnnotationKeys() {
		text += labelLine(key, annotations[key])
	}
	return text + "\n" + copyLine(dir, "manifests") + copyLine(dir, "metadata")
}

func copyLine(dir, sub string) string {
	if strings.ContainsAny(dir, " \t") {
		return fmt.Sprintf("COPY [%q, %q]\n", dir+"/"+sub, "/"+sub+"/")
	}
	return fmt.Sprintf("COPY %s/%s /%[2]s/\n", dir, sub)
}

var simpleLabel = regexp.MustCompile(`(?m)^LABEL "?([^\s="]+)"?=("(\\.|[^"\\\n])*"|[^\s"]*) *\n`)

// setLabel replaces the last line of a label, or else adds one: after the others, or where it overrides them all.
func setLabel(text, key, line string) string {
	text = strings.TrimSuffix(text, "\n") + "\n"
	isLast := func(end int) bool {
		return !strings.Contains(text[end:], key) && !strings.Contains(text[end:], "FROM ")
	}
	all := simpleLabel.FindAllStringSubmatchIndex(text, -1)
	for _, m := range all {
		if text[m[2]:m[3]] == key && isLast(m[1]) {
			return text[:m[0]] + line + text[m[1]:]
		}
	}
	if len(all) > 0 && isLast(all[len(all)-1][1]) {
		return text[:all[len(all)-1][1]] + line + text[all[len(all)-1][1]:]
	}
	return text + line
}
