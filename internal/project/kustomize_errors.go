package project

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
)

// gitTimeout matches kustomize's error for a git command that takes too long, whose type is not exported.
var gitTimeout = regexp.MustCompile(`hit (\S+) timeout running`)

// explain gives a failed build its file and line.
func (s *sourceFS) explain(err error, top string) error {
	if match := gitTimeout.FindStringSubmatch(err.Error()); match != nil { // the network's fault, and not the project's
		return s.remotes.explain(gaveUp(match[1]))
	}
	for _, k := range slices.Backward(s.kustomizations) {
		for i, line := range strings.Split(k.text, "\n") {
			entry, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimLeft(line, " -"), "path:"), " #")
			entry = strings.Trim(entry, ` "'`)
			if entry == "" || filepath.Join(filepath.Dir(k.path), entry) != s.missing {
				continue
			}
			cause, fix := "does not exist", "add the file, or remove this line"
			if remoteBase.MatchString(entry) {
				cause, fix = "could not be fetched", "see that git is installed and can reach it, or copy its files into the project"
			}
			return finding.Reject(finding.Manifest, finding.Position{File: k.path, Line: i + 1}, fmt.Sprintf("the kustomization names %s, which %s", redact.Credentials(entry), cause), fix)
		}
	}
	if s.invalid != nil {
		return s.invalid
	}
	for _, d := range s.documents {
		// kustomize keeps an object's earlier names as a list with commas, and crashes on reading it back.
		if strings.Contains(d.name, ",") && strings.Contains(err.Error(), "number of previous names") {
			return finding.Reject(finding.Manifest, d.At("metadata", "name"), fmt.Sprintf("the name %q has a comma, which kustomize cannot handle", d.name), "rename the "+d.kind)
		}
	}
	if err := s.explainLast(err.Error()); err != nil {
		return err
	}
	for _, d := range s.settings {
		if cause := d.Decode(finding.Manifest, &types.Kustomization{}); cause != nil && strings.Contains(err.Error(), "cannot unmarshal") {
			return cause
		}
	}
	// kustomize's message nests one "accumulating" per directory; the innermost that it names is at fault.
	pos, message, deepest := finding.Position{File: top}, err.Error(), -1
	for _, k := range s.kustomizations {
		if i := strings.LastIndex(message, "'"+filepath.Dir(k.path)+"'"); i > deepest {
			pos.File, deepest = k.path, i
		}
	}
	cause := message
	if deepest >= 0 {
		_, cause, _ = strings.Cut(message[deepest:], "': ")
	}
	return finding.Reject(finding.Manifest, pos, "kustomize cannot build this: "+cmp.Or(cause, message), "correct it until `kustomize build` passes")
}

// explainLast looks for the cause in the latest file, since kustomize stops at one that it cannot load.
func (s *sourceFS) explainLast(message string) error {
	for _, d := range s.last {
		if err := d.CheckKeys(finding.Syntax); err != nil && strings.Contains(message, "already") {
			return err
		}
		if strings.Contains(message, "escape") && json.Valid(d.Text()) {
			return finding.Reject(finding.Syntax, d.At(), `kustomize reads JSON as YAML, which has no escapes such as \/ and \ud83d`, "write those characters as they are")
		}
		if !strings.Contains(message, "missing kind") && !strings.Contains(message, "missing metadata.name") && !strings.Contains(message, "missing Resource metadata") {
			continue
		}
		o, err := d.Object()
		if err != nil {
			return err
		}
		if o.GetName() == "" {
			return finding.Reject(finding.Manifest, d.At("metadata"), "the "+o.GetKind()+" has no metadata.name", "give it a name")
		}
	}
	return nil
}
