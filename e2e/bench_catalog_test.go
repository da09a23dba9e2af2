package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/catalog/server/api"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// realEntries renders the corpus's valid bundles, in the form that today's catalogs have.
func realEntries(t testing.TB) (entries []catalog.Bundle) {
	dirs, err := filepath.Glob(testenv.Corpus(t, "bundles", "*", "*"))
	must(t, err)
	for _, dir := range dirs {
		b, err := bundle.Load(dir)
		if err != nil {
			continue
		}
		entry, err := render.Bundle(b, "example.com/bundle:1")
		if entry = entry.WithMetadata(); err == nil && len(catalog.Catalog{}.WithBundle(entry, "stable", "").Validate()) == 0 {
			entries = append(entries, entry)
		}
	}
	return entries
}

// largeCatalog writes 12.5 bundles for each package, which has a file, an icon and two channels.
func largeCatalog(t testing.TB, packages int, format catalog.Format) (dir string, megabytes float64) {
	entries, dir := realEntries(t), t.TempDir()
	for p := range packages {
		name, previous := fmt.Sprintf("operator-%d", p), ""
		var c catalog.Catalog
		for v := range 12 + p%2 {
			b := entries[(p+v)%len(entries)]
			b.Package, b.Name, b.Image = name, fmt.Sprintf("%s.v1.%d.0", name, v), fmt.Sprintf("registry.example.com/%s/bundle@sha256:%064x", name, p*100+v)
			b.Properties, b.RelatedImages = slices.Clone(b.Properties), append(slices.Clone(b.RelatedImages), catalog.RelatedImage{Image: b.Image})
			b.Properties[slices.IndexFunc(b.Properties, func(p catalog.Property) bool { return p.Type == catalog.PackageProperty })] =
				catalog.NewProperty(catalog.PackageProperty, catalog.PackageVersion{PackageName: name, Version: fmt.Sprintf("1.%d.0", v)})
			c, previous = c.WithBundle(b, "stable", previous).WithBundle(b, "fast", previous), b.Name
		}
		c.Packages[0].Icon = &catalog.Icon{Data: bytes.Repeat([]byte("<svg/>"), 1000), MediaType: "image/svg+xml"}
		files, err := c.Files(format)
		must(t, err)
		for file, data := range files {
			must(t, os.Mkdir(filepath.Join(dir, name), 0o755))
			must(t, os.WriteFile(filepath.Join(dir, file), data, 0o644))
			megabytes += float64(len(data)) / 1e6
		}
	}
	return dir, megabytes
}

// builtSlipway is the command as users have it. The test's own binary is larger, and slower to start.
func builtSlipway(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "slipway")
	peer(t, testenv.Root(t), "go", "build", "-trimpath", "-o", path, "./cmd/slipway")
	return path
}

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// measure runs a command until it ends, or until done returns, and gives that time and its peak resident memory in MB.
func measure(t testing.TB, cmd *exec.Cmd, done func()) (took time.Duration, peak float64) {
	began := time.Now()
	running := inBackground(t, cmd)
	finished := running.done
	if done != nil {
		finished = make(chan struct{})
		go func() {
			defer close(finished)
			done()
		}()
	}
	for took == 0 {
		select {
		case <-finished:
			took = time.Since(began)
		case <-time.After(20 * time.Millisecond):
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		if m := highWater.FindSubmatch(status); m != nil {
			kB, _ := strconv.ParseFloat(string(m[1]), 64)
			peak = kB * 1024 / 1e6
		}
	}
	if code := running.interrupt(); done == nil && code != 0 {
		t.Fatalf("%s: exit code %d\n%s", cmd, code, running)
	}
	return took, peak
}

// firstAnswer waits until a server tells of a package.
func firstAnswer(t testing.TB, address string) {
	for deadline := time.Now().Add(time.Hour); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			break
		}
	}
	if _, err := api.NewRegistryClient(dial(t, address)).GetPackage(context.Background(), &api.GetPackageRequest{Name: "operator-0"}); err != nil {
		t.Error(err)
	}
}

// BenchmarkCatalog times validate, and serve until its first answer with no cache, beside opm.
func BenchmarkCatalog(b *testing.B) {
	needPeer(b, "opm")
	_, only, _ := strings.Cut(flag.Lookup("test.bench").Value.String(), "/")
	if !inOwnNetwork(b, "-test.run=^$", "-test.bench=^"+b.Name()+"$/"+only, "-test.benchtime="+flag.Lookup("test.benchtime").Value.String()) {
		b.SkipNow()
	}
	tools := map[string][]string{"slipway": {builtSlipway(b), "catalog"}, "opm": {"opm"}}
	for _, packages := range []int{400, 4000} {
		for _, format := range []catalog.Format{catalog.JSON, catalog.YAML} {
			b.Run(fmt.Sprintf("%s-%d", format, packages), func(b *testing.B) {
				dir, megabytes := largeCatalog(b, packages, format)
				totals, peaks := map[string]time.Duration{}, map[string]float64{}
				for b.Loop() {
					for tool, words := range tools {
						run := func(verb string, done func(), args ...string) {
							took, peak := measure(b, exec.Command(words[0], slices.Concat(words[1:], []string{verb, dir}, args)...), done)
							totals[tool+"-"+verb], peaks[tool+"-"+verb] = totals[tool+"-"+verb]+took, max(peaks[tool+"-"+verb], peak)
						}
						run("validate", nil)
						address := freeAddress(b)
						run("serve", func() { firstAnswer(b, address) }, serveFlags(b, address)...)
					}
				}
				reportMeans(b, totals, "opm-validate/slipway-validate", "opm-serve/slipway-serve")
				for name, peak := range peaks {
					b.ReportMetric(peak, name+"-MB")
				}
				b.ReportMetric(megabytes, "catalog-MB")
			})
		}
	}
}

// BenchmarkGenerateBundle times generate bundle, with an empty cache, after an edit to the API and with none, beside the commands behind make bundle.
func BenchmarkGenerateBundle(b *testing.B) {
	needPeer(b, "operator-sdk", "kustomize", "controller-gen")
	ours, theirs, slipway, totals := customOperator(b), customOperator(b), builtSlipway(b), map[string]time.Duration{}
	b.Setenv("SLIPWAY_CACHE", b.TempDir())
	generate := func() {
		peer(b, ours.Path, slipway, "generate", "bundle", "--image", "example.com/operator:v1.0.0", "--version", "1.0.0")
	}
	makeBundle := func() {
		peer(b, theirs.Path, "sh", "-ec", strings.Join([]string{
			"controller-gen rbac:roleName=manager-role crd webhook paths=./... output:crd:artifacts:config=config/crd/bases",
			"operator-sdk generate kustomize manifests -q",
			"(cd config/manager && kustomize edit set image controller=example.com/operator:v1.0.0)",
			"kustomize build config/manifests | operator-sdk generate bundle -q --overwrite --version 1.0.0",
			"operator-sdk bundle validate ./bundle",
		}, "\n"))
	}
	generate()
	makeBundle()
	for b.Loop() {
		for _, project := range []testenv.Dir{ours, theirs} {
			project.Replace(customTypes, "is how many pods", "is how many pods, again,")
		}
		totals["edited"] += timed(generate)
		totals["unchanged"] += timed(generate)
		totals["peer"] += timed(makeBundle)
		b.Setenv("SLIPWAY_CACHE", b.TempDir())
		totals["first"] += timed(generate)
	}
	reportMeans(b, totals, "first/peer", "edited/peer", "unchanged/peer")
}
