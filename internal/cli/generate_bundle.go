package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/bundle/generate"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

type generateBundleOptions struct {
	generate.Options
	inputDirs            []string
	check, quiet, stdout bool
}

func newGenerateBundleCommand(s streams) *cobra.Command {
	var o generateBundleOptions
	var version, inputDir, deployDir, crdsDir string
	var manifests, metadata, overwrite, pin bool
	cmd := &cobra.Command{
		Use: "bundle", Short: "Write bundle/ and bundle.Dockerfile",
		Long: `Bundle does all of ` + "`make bundle`" + `: it generates the manifests and the base ClusterServiceVersion,
builds config/manifests, writes the bundle and validates it. What no flag says stays as bundle/ has it.
It stops if that would undo an edit to bundle/, or put a file that git ignores into the bundle.

With a pipe on stdin and no --image, or with --input-dir, it makes the bundle of those manifests
alone, as operator-sdk does. It lists the files that changed on stdout.`,
		Example: `  slipway generate bundle --version 1.2.0 --image quay.io/acme/operator:v1.2.0

  # In CI: fail if the committed bundle is out of date
  slipway generate bundle --check

  # As in an operator-sdk Makefile
  kustomize build config/manifests | slipway generate bundle -q --overwrite --version 1.2.0`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Version, err = parseVersion("--version", version); err != nil {
				return err
			}
			if err := checkImage("--image", o.Image); err != nil {
				return err
			}
			o.inputDirs = slices.DeleteFunc([]string{inputDir, deployDir, crdsDir}, func(dir string) bool { return dir == "" })
			o.SkipManifests, o.SkipMetadata, o.KeepMetadata = metadata && !manifests, manifests && !metadata, !overwrite
			o.Preview = o.check || o.stdout
			o.Channels = commaList(o.Channels...)
			if pin {
				o.Pin = func(image string) (string, error) { return registries().Pin(cmd.Context(), image) }
			}
			return s.do(func(out *progress) error { return generateBundle(cmd.Context(), s, out, o) })
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&version, "version", "v", "", "the bundle's `version`")
	flags.StringVar(&o.Image, "image", "", "the operator's `image`")
	flags.StringVar(&o.Package, "package", "", "the package's `name` (default: the project's)")
	flags.StringSliceVar(&o.Channels, "channels", nil, "the `channels`, with commas (default: the bundle's, else alpha)")
	flags.StringVar(&o.DefaultChannel, "default-channel", "", "the package's default `channel`")
	flags.StringSliceVar(&o.ExtraServiceAccounts, "extra-service-accounts", nil, "further `accounts` whose roles go into the ClusterServiceVersion")
	flags.BoolVar(&pin, "use-image-digests", false, "name every image by its digest, from the local store or else its registry")
	flags.BoolVar(&o.check, "check", false, "write nothing; print a diff and exit with 1 if a file is out of date")
	flags.BoolVar(&o.DiscardEdits, "discard-edits", false, "write the bundle even if that undoes edits to its files")
	flags.StringVar(&o.Dir, "output-dir", "", "the bundle's `directory` (default: bundle)")
	flags.StringVar(&o.KustomizeDir, "kustomize-dir", "", "the `directory` with the kustomization and its bases/ (default: config/manifests)")
	flags.StringVar(&inputDir, "input-dir", "", "a `directory` of manifests to make the bundle of")
	flags.StringVar(&deployDir, "deploy-dir", "", "an older name of --input-dir")
	flags.StringVar(&crdsDir, "crds-dir", "", "a further `directory` of manifests")
	flags.BoolVar(&manifests, "manifests", false, "write only manifests/")
	flags.BoolVar(&metadata, "metadata", false, "write only metadata/, tests/ and bundle.Dockerfile")
	flags.BoolVar(&overwrite, "overwrite", true, "write metadata/ and bundle.Dockerfile even if they exist")
	flags.BoolVar(&o.stdout, "stdout", false, "print the manifests, and write nothing")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "print only warnings and errors")
	for _, pair := range [][]string{{"stdout", "output-dir"}, {"stdout", "check"}, {"image", "input-dir"}, {"image", "deploy-dir"}, {"image", "crds-dir"}} {
		cmd.MarkFlagsMutuallyExclusive(pair...)
	}
	sdkFlags(cmd)
	return cmd
}

func generateBundle(ctx context.Context, s streams, out *progress, o generateBundleOptions) error {
	objects, from, err := bundleInput(s, o)
	if err != nil {
		return err
	}
	p, err := project.Open(".")
	if err != nil && from != "" && !project.Is(".") {
		p = &project.Project{}
		p.Dir, err = os.Getwd()
	}
	if err != nil {
		return err
	}
	var result *generate.Result
	if from != "" {
		result, err = generate.FromObjects(ctx, p, objects, from, o.Options)
	} else {
		result, err = generate.FromProject(ctx, p, o.Options)
	}
	if err != nil {
		return err
	}
	// That an object is not in the bundle is said even so.
	out.Note(slices.DeleteFunc(result.Notes, func(f finding.Finding) bool {
		return o.quiet && f.Severity == finding.Info && f.Rule != finding.Dropped
	})...)
	switch {
	case o.stdout:
		return printManifests(s, result)
	case o.check:
		if !p.Has(generate.Dockerfile) { // a project may do without
			delete(result.Changes, p.Path(generate.Dockerfile))
		}
		err = checkFiles(s, result.Changes, "run `slipway generate bundle`, with the same flags")
	default:
		err = writeFiles(s, result.Changes, o.quiet)
	}
	if err != nil || from != "" || o.SkipManifests || o.SkipMetadata {
		return err
	}
	return out.judge(result.Validate())
}

// bundleInput returns the manifests that were rendered elsewhere, and where they came from, which is empty if none are given.
func bundleInput(s streams, o generateBundleOptions) (objects []manifest.Object, from string, err error) {
	for _, dir := range o.inputDirs {
		from = dir
		if err := manifest.Walk(dir, func(file string) error {
			if !manifest.HasExtension(file) || slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(file)) {
				return nil
			}
			found, err := manifest.ReadObjects(file)
			objects = append(objects, found...)
			return err
		}); err != nil {
			return nil, "", manifest.Unreadable(dir, err)
		}
	}
	info, err := s.In.Stat()
	if from != "" || o.Image != "" || err != nil {
		return objects, from, nil
	} else if info.Mode()&fs.ModeNamedPipe == 0 {
		if info.Mode().IsRegular() && info.Size() > 0 { // it may be a script's own input, as in a loop over a file's lines
			fmt.Fprintln(s.Err, "Reading config/, and not the file on standard input. To use that, send it through a pipe.")
		}
		return nil, "", nil
	}
	const stdin = "<stdin>"
	text, err := manifest.ReadAll(stdin, s.In)
	if err == nil {
		objects, err = manifest.ParseObjects(stdin, manifest.Normalize(text))
	}
	if err == nil && len(objects) == 0 {
		err = finding.Reject(finding.Manifest, finding.Position{File: stdin}, "the input is empty", "see why the command before the pipe failed; to use config/ instead, pass --image or add </dev/null")
	}
	return objects, stdin, err
}

func printManifests(s streams, result *generate.Result) error {
	objects, err := result.Generated.Manifests()
	for _, o := range objects {
		text, failed := yaml.Marshal(o.Object)
		_, unwritten := fmt.Fprintf(s.Out, "---\n%s", text)
		err = errors.Join(err, failed, unwritten)
	}
	return err
}
