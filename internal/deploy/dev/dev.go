// Package dev keeps an operator running in a sandbox while its source is edited.
package dev

import (
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/project/codegen"
)

const rolloutTimeout = time.Minute

// Options say what to develop.
type Options struct {
	Dir string
	// Client is connected to a sandbox.
	Client *deploy.Client
	// Builder knows how to get base images.
	Builder image.Builder
	// Out gets the operator's log, and events.
	Out    io.Writer
	Report progress.Reporter
	// Ended is called after each round, with why it failed, if it did.
	Ended func(error)
}

// loop is the state of one call to Run.
type loop struct {
	Options
	files   *watcher
	streams *streams
	// applied holds each sample as it was last applied, so that edits made in the cluster survive a save.
	applied map[sampleKey]string
}

// sampleKey names a sample, whatever its API version.
type sampleKey struct {
	kind            schema.GroupKind
	namespace, name string
}

// Run deploys the project, and again whenever its files change, until ctx ends.
func Run(ctx context.Context, o Options) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	scratch, err := workdir.New(ctx, "dev")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Remove()) }()
	l := &loop{Options: o, applied: map[sampleKey]string{}}
	l.Builder.Scratch, l.Builder.Platform = scratch.Path, image.Host()
	if l.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	if l.files, err = watch(l.Dir); err != nil {
		return err
	}
	defer l.files.Close()
	l.streams = &streams{client: o.Client, out: o.Out, report: o.Report, debug: o.Builder.Debug}
	if err := l.streams.start(ctx); err != nil {
		return err
	}

	for ctx.Err() == nil {
		// A save makes the round under way pointless.
		round, abandon := context.WithCancelCause(ctx)
		go func() {
			l.files.await(round)
			abandon(ErrSaved)
		}()
		if err := l.round(round); round.Err() == nil {
			if err != nil {
				if gone := l.Client.Reach(round); gone != nil && round.Err() == nil {
					return gone
				}
			}
			l.Ended(err)
		}
		<-round.Done()
	}
	return nil
}

// ErrSaved ends a round whose source is out of date.
var ErrSaved = errors.New("a file was saved again")

// round changes nothing in the cluster until everything has been generated and compiled.
func (l *loop) round(ctx context.Context) error {
	atomicfile.TrackReads() // what earlier rounds read is out of date
	p, err := project.Load(l.Dir)
	if err != nil {
		return err
	}
	var m *deploy.Manifests
	var images []build.Image
	if err := l.Report.Do("Building", func(func(string)) (err error) {
		m, images, err = l.build(ctx, p)
		return err
	}); err != nil {
		return err
	}
	l.streams.follow(m.Deployment)
	if err := l.applyPrerequisites(ctx, p); err != nil {
		return err
	}
	if _, err := l.Client.Deploy(ctx, m, deploy.Options{Images: images, Handover: true, Debug: l.Builder.Debug, Timeout: rolloutTimeout}, l.Report); err != nil {
		return err
	}
	return l.applySamples(ctx, p, m.Watched())
}

// build generates beside compiling, since most saves change no generated code. If one does, it compiles again.
func (l *loop) build(ctx context.Context, p *project.Project) (*deploy.Manifests, []build.Image, error) {
	w, err := build.OpenWorking(p, deploy.ManagerCommand(ctx, p))
	if err != nil {
		return nil, nil, err
	}
	var images []build.Image
	compile := func(ctx context.Context) (err error) {
		l.Builder.Forget()
		images, err = w.Build(ctx, &l.Builder, l.Client.Sandbox.Isolated())
		return err
	}
	early, stop := context.WithCancel(ctx)
	defer stop()
	compiled := make(chan error, 1)
	go func() { compiled <- compile(early) }()

	newCode, err := l.generate(ctx, p)
	if err != nil || newCode {
		stop()
	}
	var m *deploy.Manifests
	if err == nil {
		m, err = deploy.Load(ctx, p)
	}
	switch compileErr := <-compiled; {
	case err != nil:
		return nil, nil, err
	case newCode:
		err = compile(ctx)
	default:
		err = compileErr
	}
	return m, images, err
}

func (l *loop) generate(ctx context.Context, p *project.Project) (newCode bool, err error) {
	if p.Config.Generators.Disabled {
		return false, nil
	}
	result, err := codegen.Generate(ctx, p, codegen.Everything)
	if err != nil {
		return false, err
	}
	l.Report.Note(result.Warnings...)
	l.files.expect(result.Changed)
	return slices.ContainsFunc(slices.Collect(maps.Keys(result.Changed)), func(path string) bool { return strings.HasSuffix(path, ".go") }), result.Write()
}

func (l *loop) applyPrerequisites(ctx context.Context, p *project.Project) error {
	objects, err := p.ReadObjects(ctx, p.Config.Prerequisites)
	if err == nil {
		_, err = l.Client.Apply(ctx, objects, false)
	}
	return err
}

func (l *loop) applySamples(ctx context.Context, p *project.Project, watched string) error {
	samples, err := p.Samples(ctx)
	if err != nil {
		return err
	}
	seen := map[sampleKey]bool{}
	for i, sample := range samples {
		if sample.GetNamespace() == "" {
			sample.SetNamespace(watched)
		}
		// Of one name in two API versions, the first is taken.
		key := sampleKey{sample.GroupVersionKind().GroupKind(), sample.GetNamespace(), sample.GetName()}
		if seen[key] {
			continue
		}
		seen[key] = true
		text, _ := sample.MarshalJSON()
		if l.applied[key] == string(text) {
			continue
		}
		if _, err := l.Client.Apply(ctx, samples[i:i+1], false); ctx.Err() != nil {
			return err
		} else if refusals := finding.From(err); refusals != nil {
			refusals[0].Severity, refusals[0].Rule = finding.Warning, finding.Sample
			l.Report.Note(refusals[0])
		} else if err != nil {
			l.Report.Note(finding.New(finding.Warning, finding.Sample, "%v", err).At(sample.Source.At()))
		} else {
			l.applied[key] = string(text)
			l.streams.print("sample", sample.String()+" applied")
		}
	}
	return nil
}
