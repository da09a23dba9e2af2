package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/catalog/draw"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	catalogtemplate "github.com/slipway-dev/slipway/internal/catalog/template"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

func outputFlag(cmd *cobra.Command, more ...string) *string {
	return choiceFlag(cmd, "output", "o", "the result's `form`", append([]string{string(catalog.JSON), string(catalog.YAML)}, more...)...)
}

// rendererFlags returns the renderer that a command's flags ask for.
func rendererFlags(cmd *cobra.Command, remote *remoteFlags) func(*progress) render.Renderer {
	level := choiceFlag(cmd, "migrate-level", "", "the last `migration` to make", "none", "bundle-object-to-csv-metadata", "all")
	all := cmd.Flags().Bool("migrate", false, "make every migration: bundles get olm.csv.metadata in place of their manifests")
	pin := cmd.Flags().Bool("use-image-digests", false, "name each bundle's image by its digest")
	cmd.MarkFlagsMutuallyExclusive("migrate", "migrate-level")
	return func(out *progress) render.Renderer {
		return render.Renderer{Opener: artifact.Opener{Remote: remote.noting(out), Note: out.Note, Pin: *pin}, ToMetadata: *all || *level != "none"}
	}
}

func newCatalogInitCommand(s streams) *cobra.Command {
	p := catalog.Package{Schema: catalog.PackageSchema}
	var description, icon string
	cmd := &cobra.Command{
		Use: "init PACKAGE", Short: "Print a new olm.package", Args: cobra.ExactArgs(1),
		Example: "  slipway catalog init my-operator -c stable -d README.md -i logo.svg -o yaml > catalog/my-operator.yaml",
	}
	output := outputFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return s.do(func(*progress) (err error) {
			p.Name = args[0]
			if description != "" {
				text, err := manifest.ReadText(description)
				if err != nil {
					return manifest.Unreadable(description, err)
				}
				p.Description = string(text)
			}
			if icon != "" {
				if p.Icon, err = catalog.ReadIcon(icon); err != nil {
					return err
				}
			}
			return s.printBytes(catalog.Format(*output).Marshal(p))
		})
	}
	cmd.Flags().StringVarP(&p.DefaultChannel, "default-channel", "c", "", "the `channel` of a Subscription that names none")
	cmd.Flags().StringVarP(&description, "description", "d", "", "a `file` that describes the package")
	cmd.Flags().StringVarP(&icon, "icon", "i", "", "a picture's `file`")
	return cmd
}

func newCatalogRenderCommand(s streams, remote *remoteFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "render DIR|IMAGE...", Short: "Print bundles and catalogs as a catalog's objects", Args: cobra.MinimumNArgs(1),
		Long:    "Render reads each image from the local store if it is there, so a catalog can be made before anything is pushed.",
		Example: "  slipway catalog render quay.io/acme/operator-bundle:v1.2.0 -o yaml >> catalog/my-operator.yaml",
	}
	output, renderer := outputFlag(cmd), rendererFlags(cmd, remote)
	pattern := cmd.Flags().String("alpha-image-ref-template", "", "the image of a bundle in a directory, as a Go `template` over .Package, .Name and .Version")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		image, err := template.New("image").Parse(*pattern)
		if err != nil {
			return fmt.Errorf("--alpha-image-ref-template: %w", err)
		}
		return s.do(func(out *progress) error {
			r := renderer(out)
			if *pattern != "" {
				r.ImageTemplate = image
			}
			content, err := r.Refs(cmd.Context(), args...)
			if err != nil {
				return err
			}
			return content.Write(s.Out, catalog.Format(*output))
		})
	}
	return cmd
}

func newCatalogMigrateCommand(s streams, remote *remoteFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "migrate DIR|IMAGE OUTPUT-DIR", Short: "Write a catalog into a new directory, with a file for each package", Args: cobra.ExactArgs(2),
		Example: "  slipway catalog migrate quay.io/acme/catalog:latest catalog -o yaml",
	}
	output, renderer := outputFlag(cmd), rendererFlags(cmd, remote)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.do(func(out *progress) error {
			if entries, err := os.ReadDir(args[1]); len(entries) > 0 || err != nil && !manifest.IsMissing(err) {
				return finding.Reject(finding.Catalog, finding.Position{File: args[1]}, "this is not an empty directory", "name a new one")
			}
			r := renderer(out)
			r.Published = !remote.local
			content, err := r.Refs(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			files, err := content.Files(catalog.Format(*output))
			if err != nil {
				return err
			}
			changes := map[string][]byte{}
			for name, data := range files {
				changes[filepath.Join(args[1], name)] = data
			}
			return writeFiles(s, changes, true)
		})
	}
	return remote.addLocal(cmd)
}

func newCatalogTemplateCommand(s streams, remote *remoteFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "render-template [basic|semver] [FILE]", Short: "Print the catalog that a template stands for", Args: cobra.MaximumNArgs(2),
		Long:    "Render-template reads the template from FILE, or with none or - from stdin.",
		Example: "  slipway catalog render-template semver template.yaml -o yaml > catalog/my-operator.yaml",
	}
	output, renderer := outputFlag(cmd, "mermaid"), rendererFlags(cmd, remote)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind := ""
		if len(args) > 0 && render.TemplateSchemas[args[0]] != "" {
			kind, args = args[0], args[1:]
		} else if len(args) == 2 {
			return fmt.Errorf("%q is not a type of template: choose basic or semver", args[0])
		}
		return s.do(func(out *progress) error {
			document, err := readTemplate(s, argAt(args, 0, "-"))
			if err != nil {
				return err
			}
			content, err := renderer(out).Template(cmd.Context(), document, kind)
			if err != nil {
				return err
			}
			if *output == "mermaid" {
				return draw.Mermaid(s.Out, content, draw.Options{V0: true})
			}
			return content.Write(s.Out, catalog.Format(*output))
		})
	}
	return cmd
}

func readTemplate(s streams, file string) (manifest.Document, error) {
	if file != "-" {
		document, err := manifest.ReadOne(file)
		return document, manifest.Unreadable(file, err)
	}
	text, err := manifest.ReadAll("<stdin>", s.In)
	if err != nil {
		return manifest.Document{}, err
	}
	return manifest.ParseOne("<stdin>", manifest.Normalize(text))
}

func newCatalogConvertCommand(s streams, remote *remoteFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "basic [FILE|DIR|IMAGE]", Short: "Print the basic template of a catalog, or of stdin", Args: cobra.MaximumNArgs(1),
		Example: "  slipway catalog convert-template basic catalog -o yaml > template.yaml",
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.do(func(out *progress) error {
			tree, err := openToConvert(cmd.Context(), s, out, remote, argAt(args, 0, "-"))
			if err != nil {
				return err
			}
			content, err := catalog.Outline(tree, nil)
			if err != nil {
				return err
			}
			return s.printBytes(catalog.Format(*output).Marshal(catalogtemplate.ToBasic(content)))
		})
	}
	return parent("convert-template", "Turn a catalog into a template", remote.addLocal(cmd))
}

// openToConvert takes one file too, or - for the standard input.
func openToConvert(ctx context.Context, s streams, out *progress, remote *remoteFlags, ref string) (catalog.Tree, error) {
	if ref == "-" {
		text, err := io.ReadAll(s.In)
		return catalog.Files{"<stdin>": text}.Tree(""), err
	}
	info, err := os.Stat(ref)
	if err == nil && info.Mode().IsRegular() {
		return catalog.ReadFile(ref)
	}
	if err == nil && !info.IsDir() { // a pipe, as from <(...)
		text, err := os.ReadFile(ref)
		return catalog.Files{filepath.Base(ref): text}.Tree(filepath.Dir(ref)), err
	}
	return remote.openCatalog(ctx, out, []string{ref}, true)
}
