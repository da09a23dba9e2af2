package bundler

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/recipe"
)

// Dockerfile builds the bundle's image with a container engine. It is in the project's directory.
const Dockerfile = "bundle.Dockerfile"

// ExtraLabels returns the labels that people added to the Dockerfile in root, if that is for the bundle in dir.
func ExtraLabels(root, dir string) map[string]string {
	labels := labelsOf(root, dir)
	maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains(bundle.GeneratedKeys, key) })
	return labels
}

func labelsOf(root, dir string) map[string]string {
	text, _ := manifest.ReadText(filepath.Join(root, Dockerfile)) // most need none
	if !bytes.Contains(text, []byte(relative(root, dir)+"/manifests")) {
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

func (j *job) planDockerfile(annotations map[string]string, keepEdits bool) error {
	path, dir := j.project.Path(Dockerfile), relative(j.project.Dir, j.Source.Name)
	before, err := manifest.ReadText(path)
	if err != nil && !manifest.IsMissing(err) || err == nil && j.KeepMetadata {
		return err
	}
	labels, keys := labelsOf(j.project.Dir, j.Source.Name), (&bundle.Bundle{Annotations: annotations}).AnnotationKeys()
	hasTests := j.Source.Files[bundle.ScorecardFile] != nil
	text := string(before)
	if labels == nil || !keepEdits && len(ExtraLabels(j.project.Dir, j.Source.Name)) > 0 {
		text, labels = "FROM scratch\n\n"+copyLine(dir, "manifests")+copyLine(dir, "metadata"), nil
	}
	if hasTests && !strings.Contains(text, "/tests") {
		text = strings.TrimSuffix(text, "\n") + "\n" + copyLine(dir, "tests/scorecard")
	}
	for _, key := range slices.Compact(slices.Concat(keys, bundle.GeneratedKeys)) {
		value, wanted := annotations[key]
		// The labels of metrics say nothing that matters, and `bundle build` adds those of other annotations itself.
		if had, has := labels[key]; has == wanted && had == value || labels != nil && (isMetric(key, "") || !has && !slices.Contains(bundle.GeneratedKeys, key)) {
			continue
		}
		line := ""
		if wanted {
			line = labelLine(key, value)
		}
		text = setLabel(text, key, line)
	}
	if text != string(before) {
		j.Changes[path] = []byte(text)
	}
	return nil
}

func copyLine(dir, sub string) string {
	if strings.ContainsAny(dir, " \t") {
		return fmt.Sprintf("COPY [%q, %q]\n", dir+"/"+sub, "/"+sub+"/")
	}
	return fmt.Sprintf("COPY %s/%s /%[2]s/\n", dir, sub)
}

var simpleLabel = regexp.MustCompile(`(?m)^LABEL "?([^\s="]+)"?=("(\\.|[^"\\\n])*"|[^\s"]*) *\n`)

// setLabel replaces the line of a label, or else adds one after the last. Of two, the later counts.
func setLabel(text, key, line string) string {
	at := strings.Index(text, "\n\n") + 1
	for _, m := range simpleLabel.FindAllStringSubmatchIndex(text, -1) {
		if at = m[1]; text[m[2]:m[3]] == key {
			return text[:m[0]] + line + text[m[1]:]
		}
	}
	if at == 0 || strings.Contains(text[at:], key) {
		return strings.TrimSuffix(text, "\n") + "\n" + line
	}
	return text[:at] + line + text[at:]
}
