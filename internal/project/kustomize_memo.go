package project

import (
	"context"
	"crypto/sha256"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/slipway-dev/slipway/internal/host/memo"
)

// This file spares kustomize a large build that it has done before. A build is a function of what
// the disk answers, so the last result holds for as long as the same questions get the same answers.

// kustomized is one object that kustomize has built.
type kustomized struct {
	Kind, Name string
	JSON       []byte
}

// lastBuild is what is kept of a kustomization.
type lastBuild struct {
	Program string
	Asked   []question
	Objects []kustomized
}

// question is one that kustomize has put to the disk, with its answer.
type question struct {
	Path string
	// Resolves is set if it asked where the path leads, and not for the file's content.
	Resolves bool
	Failed   bool
	Answer   [sha256.Size]byte
}

// askedFS notes the questions.
type askedFS struct {
	*sourceFS
	asked []question
	// size is that of all the files read.
	size int
}

func (a *askedFS) ReadFile(path string) ([]byte, error) {
	text, err := a.sourceFS.ReadFile(path)
	a.asked = append(a.asked, question{Path: path, Failed: err != nil, Answer: sha256.Sum256(text)})
	a.size += len(text)
	return text, err
}

func (a *askedFS) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	dir, file, err := a.sourceFS.CleanedAbs(path)
	answer := sha256.Sum256([]byte(dir.String() + "\x00" + file))
	a.asked = append(a.asked, question{Path: path, Resolves: true, Failed: err != nil, Answer: answer})
	return dir, file, err
}

// answersAgain asks a build's questions in their order, and so learns of the files all that the build did.
func (a *askedFS) answersAgain(last lastBuild) bool {
	for i, q := range last.Asked {
		// The answers are noted, failures too.
		if q.Resolves {
			_, _, _ = a.CleanedAbs(q.Path)
		} else {
			_, _ = a.ReadFile(q.Path)
		}
		if a.asked[i] != q {
			return false
		}
	}
	return true
}

// build returns a kustomization's objects, and the files behind them.
func (p *Project) build(ctx context.Context, dir string) ([]kustomized, *sourceFS, error) {
	subject := "kustomize\x00" + p.Path(dir)
	if last := memo.Recall[lastBuild](subject); last.Asked != nil && last.Program == memo.Program() {
		files := &askedFS{sourceFS: newSourceFS(ctx, p)}
		isCurrent := files.answersAgain(last)
		files.remotes.stop()
		if isCurrent {
			return last.Objects, files.sourceFS, nil
		}
	}

	files := &askedFS{sourceFS: newSourceFS(ctx, p)}
	defer files.remotes.stop()
	objects, err := p.awaitKustomize(files, dir)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case files.size < memo.LargeInput, memo.IsDraft(p.Dir):
	case files.remotes.any(): // what they hold is not on the disk
	case slices.ContainsFunc(objects, func(o kustomized) bool { return o.Kind == "Secret" }): // its values stay where the user has put them
	default:
		memo.Remember(subject, lastBuild{Program: memo.Program(), Asked: files.asked, Objects: objects})
	}
	return objects, files.sourceFS, nil
}
