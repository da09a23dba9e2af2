package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project/recipe"
)

// Builder compiles recipes into images. A recipe that it has built before costs nothing.
type Builder struct {
	// Scratch is a private directory for the compiler's output.
	Scratch string
	// Platform is Linux on this machine's processor, unless set.
	Platform v1.Platform
	// Release makes images to publish: compressed, and with an SBOM. Others only ever cross
	// loopback, where compressing would be most of the cost.
	Release bool
	// Debug compiles programs for a debugger.
	Debug bool
	// Base returns the image that a recipe builds on.
	Base func(ctx context.Context, ref string, platform v1.Platform) (v1.Image, error)

	// Overlay holds files that are compiled in place of those on disk, by absolute path.
	Overlay map[string][]byte

	system v1.Layer
	built  map[string]v1.Image
}

// Host is the platform of what runs in a sandbox, with or without isolation.
func Host() v1.Platform { return v1.Platform{OS: runtime.GOOS, Architecture: runtime.GOARCH} }

func (b *Builder) platform() v1.Platform {
	if b.Platform.OS == "" {
		return store.DefaultPlatform()
	}
	return b.Platform
}

// Forget has every recipe built again, after its source has changed.
func (b *Builder) Forget() { b.built = nil }

// Build returns the recipe's image. A fault in the Go source is a finding.Invalid.
func (b *Builder) Build(ctx context.Context, r *recipe.Recipe) (v1.Image, error) {
	key, err := json.Marshal([]any{r, b.Platform})
	if err != nil {
		return nil, err
	}
	if img, ok := b.built[string(key)]; ok {
		return img, nil
	}
	created, _, err := SourceDate()
	if err != nil {
		return nil, err
	}
	base, err := b.base(ctx, r.Base)
	if err != nil {
		return nil, err
	}
	content, err := b.content(ctx, r, created)
	if err != nil {
		return nil, err
	}
	layer, err := content.layer(b.Release)
	if err != nil {
		return nil, err
	}
	img, err := extend(base, layer, b.platform(), created, func(c *v1.Config) {
		if r.Base == "" && r.User != recipe.NonRoot {
			c.Env = withDefaults(c.Env, []string{"HOME=" + homeOf(r.User)})
		}
		c.Entrypoint, c.Cmd, c.WorkingDir = r.Entrypoint, r.Cmd, cmp.Or(r.WorkDir, c.WorkingDir)
		c.User, c.Env = fmt.Sprintf("%d:%d", r.User.UID, r.User.GID), withDefaults(c.Env, r.Env)
	})
	if err != nil {
		return nil, err
	}
	if b.built == nil {
		b.built = map[string]v1.Image{}
	}
	b.built[string(key)] = img
	return img, nil
}

// SourceDate is SOURCE_DATE_EPOCH, by which reproducible builds agree on a time, or else the epoch.
func SourceDate() (date time.Time, set bool, err error) {
	text := strings.TrimSpace(os.Getenv("SOURCE_DATE_EPOCH"))
	seconds, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		return time.Time{}, false, fmt.Errorf("SOURCE_DATE_EPOCH is %q, not a number of seconds", text)
	}
	return time.Unix(seconds, 0).UTC(), text != "", nil
}

func (b *Builder) base(ctx context.Context, ref string) (img v1.Image, err error) {
	if ref != "" && b.platform().OS == "linux" { // elsewhere, none of its programs could run
		return b.Base(ctx, ref, b.platform())
	}
	if b.system == nil {
		if b.system, err = baseLayer(ctx, b.Release); err != nil {
			return nil, err
		}
	}
	return extend(emptyImage(), b.system, b.platform(), time.Time{}, func(c *v1.Config) {
		c.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/home/nonroot", "SSL_CERT_FILE=" + caBundle}
	})
}

func (b *Builder) content(ctx context.Context, r *recipe.Recipe, created time.Time) (tree, error) {
	content := tree{}
	for _, f := range r.Files {
		if err := content.addFromDisk(r, f); err != nil {
			return nil, fmt.Errorf("copying %s into the image: %w", f.From, err)
		}
	}
	out := filepath.Join(b.Scratch, "program")
	defer os.Remove(out)
	var programs []*debug.BuildInfo
	for _, binary := range r.Binaries {
		if err := b.Compile(ctx, r, binary, out); err != nil {
			return nil, err
		}
		program, err := os.ReadFile(out)
		if err != nil {
			return nil, err
		}
		content.addFile(binary.Path, 0o755, program)
		info, err := buildinfo.Read(bytes.NewReader(program))
		if err != nil {
			return nil, err
		}
		programs = append(programs, info)
	}
	if b.Release {
		document, err := sbom(programs, created)
		if err != nil {
			return nil, err
		}
		content.addFile(SBOMPath, 0o644, document)
	}
	for _, dir := range r.Dirs {
		content.addDir(dir)
	}
	if r.Base == "" && r.User != recipe.NonRoot {
		content.addAccount(r.User)
	}
	// Parents that a base has keep their permissions, /tmp above all. Some are links there.
	inBase := []string{"tmp", "home/nonroot"}
	if r.Base != "" {
		inBase = append(inBase, "bin", "sbin", "lib")
	}
	for _, name := range inBase {
		if content[name].kind == tar.TypeDir {
			delete(content, name)
		}
	}
	return content, nil
}

// withDefaults adds the base's variables, unless set: of two with one name, a Go program sees the first.
func withDefaults(defaults, env []string) []string {
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		defaults = slices.DeleteFunc(defaults, func(d string) bool { return strings.HasPrefix(d, name+"=") })
	}
	return append(defaults, env...)
}
