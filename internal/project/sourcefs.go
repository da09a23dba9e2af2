package project

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// derivedBase stands in for a base ClusterServiceVersion that a kustomization names but that
// only `operator-sdk generate kustomize manifests` would write.
const derivedBase = `apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: %s.v0.0.0
  namespace: placeholder
  annotations: {alm-examples: "[]"}
spec: {version: 0.0.0}
`

// sourceFS is the disk as kustomize sees it. It notes what was read, because kustomize's
// objects and errors do not say which file and line they came from.
type sourceFS struct {
	filesys.FileSystem
	project *Project
	remotes *remotes

	// read holds the path of each file that was asked for.
	read      []string
	documents []sourceDocument
	// kustomizations holds the text of each, in the order read.
	kustomizations []sourceText
	settings       []manifest.Document
	missing        string
	// last holds the documents of the latest file.
	last []manifest.Document
	// invalid is the first syntax error. It counts only if the build fails: the file may be a template for a ConfigMap.
	invalid error
	// doubts are warnings of what kustomize reads otherwise than it was likely meant.
	doubts []finding.Finding
}

type sourceDocument struct {
	manifest.Document
	kind, name string
}

type sourceText struct{ path, text string }

func newSourceFS(ctx context.Context, p *Project) *sourceFS {
	return &sourceFS{FileSystem: filesys.MakeFsOnDisk(), project: p, remotes: newRemotes(ctx)}
}

func (s *sourceFS) ReadFile(path string) ([]byte, error) {
	if err := s.remotes.ctx.Err(); err != nil { // the build was given up, and the project is its caller's again
		return nil, err
	}
	s.remotes.fetching("")
	s.read = append(s.read, path)
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
	text, err := s.project.readText(path)
	if manifest.IsMissing(err) {
		if strings.HasSuffix(path, ".clusterserviceversion.yaml") {
			return fmt.Appendf(nil, derivedBase, s.project.Name), nil
		}
		if !isKustomization {
			s.missing = path
			s.remotes.lookedFor(path)
		}
	}
	var documents []manifest.Document
	if err == nil {
		documents, err = manifest.Parse(path, text)
	} else if !manifest.IsOverLimit(err) {
		s.invalid = cmp.Or(s.invalid, manifest.BrokenLink(path))
		return nil, err
	}
	if manifest.IsOverLimit(err) { // kustomize has no limits of its own, and takes a file of any name as a resource
		s.invalid = err
		return nil, err
	}
	if !isKustomization && !manifest.HasExtension(path) {
		return s.FileSystem.ReadFile(path)
	}
	if isKustomization {
		s.kustomizations = append(s.kustomizations, sourceText{path, string(text)})
	}
	if s.invalid == nil {
		s.invalid = err
	}
	s.last = documents
	// Of objects that follow each other as jq writes them, kustomize reads one too.
	if len(documents) > 1 && (isKustomization || !bytes.Contains(text, []byte("\n---"))) {
		s.doubts = append(s.doubts, finding.New(finding.Warning, finding.Dropped, "kustomize reads only the first document of this file").At(documents[1].At()).
			WithFix("merge a kustomization's documents, and put a line with --- between objects"))
	}
	if isKustomization && len(documents) > 0 { // it would take an empty document for the whole file
		s.settings = append(s.settings, documents[0])
		s.remotes.list(documents[0])
		learnLiterals(documents[0])
		text = withoutOldPatches(documents[0])
	}
	for _, d := range documents {
		s.doubts = append(s.doubts, d.CurlyQuotes()...)
		if o, err := d.Object(); err == nil {
			s.documents = append(s.documents, sourceDocument{d, o.GetKind(), o.GetName()})
		}
	}
	return text, nil
}

// sourceOf finds the document behind an object, whose name may have gained a prefix or suffix.
// Resources are read before their patches, so of equals the first is the one.
func (s *sourceFS) sourceOf(kind, name string) manifest.Document {
	var best sourceDocument
	for _, d := range s.documents {
		if d.kind == kind && strings.Contains(name, d.name) && len(d.name) > len(best.name) {
			best = d
		}
	}
	return best.Document
}

// withoutOldPatches returns a kustomization's text as kustomize 5 takes it. Earlier versions read a list of file names under patches as strategic merge patches.
func withoutOldPatches(kustomization manifest.Document) []byte {
	var fields map[string]json.RawMessage
	var old, others []string
	if json.Unmarshal(kustomization.JSON, &fields) != nil || json.Unmarshal(fields["patches"], &old) != nil || len(old) == 0 {
		return kustomization.Text()
	}
	_ = json.Unmarshal(fields["patchesStrategicMerge"], &others) // there are mostly none
	delete(fields, "patches")
	fields["patchesStrategicMerge"], _ = json.Marshal(append(others, old...))
	text, _ := json.Marshal(fields) // they were read from JSON
	return text
}
