package rehearse

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/runtimebin"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// This file writes a Kubernetes Job whose pods each run one shard of a deep campaign, in a sandbox of their own.

// ShardOfJob stands in --shard for the number of the pod that runs it.
const ShardOfJob = "job"

// jobDir is where a pod has the packed release.
const jobDir = "/rehearsal"

// jobUser is the user of the Job's image. It is the one that distroless images call nonroot.
const jobUser = "65532:65532"

// Job is a campaign that is ready to be applied.
type Job struct {
	Name, Image string
	// IsPrivileged is set if the pods' sandboxes have namespaces, which an ordinary pod cannot set up.
	IsPrivileged bool
	// Manifests has the Job, a Secret with the samples and the settings, and a NetworkPolicy unless it is online.
	Manifests []byte
}

// EmitJob builds the new release, and pushes an image with that, slipway and the control plane below Options.Registry. The image has no source.
func EmitJob(ctx context.Context, o Options, shards int) (job *Job, err error) {
	dir, err := workdir.New(ctx, "rehearse")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	programs, err := ownProgram()
	if err != nil {
		return nil, err
	}

	ways, _ := o.chooseWays(ctx)
	r := newRehearsal(o, ways[0], false, time.Now())
	r.OnlyNamed, r.Scratch = true, dir.Path
	r.Builder.Scratch, r.Builder.Platform = dir.Path, image.Host()
	pack, err := r.pack(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.Progress.Do("Packing slipway and Kubernetes", func(detail func(string)) error { return r.addPrograms(ctx, programs, detail) }); err != nil {
		return nil, err
	}
	job = &Job{IsPrivileged: o.Isolation == sandbox.Namespaces}
	if err := r.Progress.Do("Pushing the Job's image", func(func(string)) error { return r.pushJobImage(ctx, job, programs, pack) }); err != nil {
		return nil, err
	}
	objects := []any{job.secret(pack)}
	if !o.Online {
		objects = append(objects, job.networkPolicy()) // before the Job, so that no pod runs without it
	}
	objects = append(objects, job.indexed(pack, r.jobArguments(job, pack, shards), shards))
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		if err != nil {
			return nil, err
		}
		job.Manifests = slices.Concat(job.Manifests, []byte("---\n"), text)
	}
	return job, nil
}

// ownProgram returns the running program by its name, if that can start in an image with nothing else.
func ownProgram() (map[string][]byte, error) {
	file, err := os.Executable()
	if err != nil {
		return nil, err
	}
	program, err := elf.Open(file)
	if err != nil {
		return nil, finding.WithFix(errors.New("the Job's pods run this very program, which is not one for Linux"), "write the Job on Linux, on the processor of the cluster's nodes")
	}
	defer program.Close()
	if program.Section(".interp") != nil {
		return nil, finding.WithFix(errors.New("the Job's pods run this very program, which needs a C library"), "install slipway with CGO_ENABLED=0")
	}
	content, err := os.ReadFile(file)
	return map[string][]byte{"slipway": content}, err
}

func (r *rehearsal) pack(ctx context.Context) (*plan.Pack, error) {
	err := r.Progress.Do("Building the images", func(detail func(string)) error {
		if err := r.plan.Load(ctx, r.Options.Options); err != nil {
			return err
		}
		if err := r.plan.ReadSettings(ctx, r.InstallModes, true); err != nil {
			return err
		}
		return r.plan.Build(ctx, &r.Builder, detail)
	})
	if err != nil {
		return nil, err
	}
	if why := r.plan.Newest().NoImage; why != "" {
		return nil, finding.WithFix(errors.New("the deep trials need a manager that runs: "+why), "hand in its image, with --image-archive")
	}
	return r.plan.Pack()
}

// addPrograms adds those that slipway looks for beside itself.
func (r *rehearsal) addPrograms(ctx context.Context, programs map[string][]byte, detail func(string)) error {
	kube, err := kubebin.Ensure(ctx, r.sandboxVersion(), detail)
	if err != nil {
		return err
	}
	if programs["slipway-kube"], err = os.ReadFile(kube); err != nil {
		return err
	}
	programs["slipway-runtime-linux-"+image.Host().Architecture], err = runtimebin.Load(ctx, image.Host(), detail)
	return err
}

func (r *rehearsal) pushJobImage(ctx context.Context, job *Job, programs map[string][]byte, pack *plan.Pack) error {
	files := map[string][]byte{}
	for file, content := range pack.Public {
		files[path.Join(jobDir[1:], file)] = content
	}
	for file, built := range pack.Images {
		archive := filepath.Join(r.Scratch, path.Base(file))
		err := store.Export(ctx, archive, built.Name, built.Content)
		if err == nil {
			files[path.Join(jobDir[1:], file)], err = os.ReadFile(archive)
		}
		if err != nil {
			return err
		}
	}
	img, err := image.WithPrograms(image.Host(), programs, files, v1.Config{
		Entrypoint: []string{"/bin/slipway"}, User: jobUser, WorkingDir: jobDir, Env: []string{"PATH=/bin", "HOME=/tmp"},
	})
	if err != nil {
		return err
	}
	digest, err := img.Digest()
	if err != nil {
		return err
	}
	stem := strings.ReplaceAll(strings.ToLower(r.plan.Newest().Bundle.Package()), ".", "-")
	tag, err := name.NewTag(fmt.Sprintf("%s/%s-rehearsal:%.12s", r.Registry, stem, digest.Hex))
	if err != nil {
		return err
	}
	job.Name = fmt.Sprintf("%s-deep-%.6s-%d", strings.TrimRight(fmt.Sprintf("%.24s", stem), "-"), digest.Hex, r.Deep.Seed)
	job.Image = tag.Context().Digest(digest.String()).String()
	return r.Remote.Push(ctx, tag, img)
}

func (r *rehearsal) jobArguments(job *Job, pack *plan.Pack, shards int) []string {
	isolation := sandbox.None
	if job.IsPrivileged {
		isolation = sandbox.Namespaces
	}
	arguments := slices.Concat([]string{"rehearse"}, pack.Arguments, []string{
		"--deep", "--budget", r.Deep.Budget.String(), "--seed", strconv.FormatUint(r.Deep.Seed, 10), "--shard", fmt.Sprint(ShardOfJob, "/", shards),
		"--isolation", string(isolation),
		// A pod sees all the cores of its node, whatever it has asked for.
		"--lanes", strconv.Itoa(max(r.Lanes, 1)), "--format", "json", "--quiet",
	})
	if r.Profile != "" {
		arguments = append(arguments, "--profile", string(r.Profile))
	}
	if r.FailOnWarning {
		arguments = append(arguments, "--fail-on", "warning")
	}
	if r.Online {
		arguments = append(arguments, "--online")
	}
	return arguments
}
