package chart_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

func read(t testing.TB, metadata, files string) *chart.Chart {
	t.Helper()
	c, err := chart.Read(testenv.Files(t, "-- Chart.yaml --\napiVersion: v2\n"+metadata+files).Path)
	must(t, err)
	return c
}

const plain = "name: app\nversion: 1.0.0\n"

func render(t testing.TB, c *chart.Chart) *chart.Rendering {
	t.Helper()
	r, err := c.Render(t.Context(), chart.Options{Release: "app", Namespace: "home"})
	must(t, err)
	return r
}

// Whatever actions come before it, a key that the template spells out is at its own line.
func TestAFieldIsAtItsLineInTheTemplate(t *testing.T) {
	fillers := []string{
		"{{/* a comment\nof two lines */}}\n",
		"{{- if false }}\n  hidden%d: 1\n{{- end }}\n",
		"{{- range until 3 }}\n  item%d-{{ . }}: x\n{{- end }}\n",
		"  {{- dict \"a%[1]d\" \"b\" \"c%[1]d\" \"d\" | toYaml | nindent 2 }}\n",
		"  plain%d: text\n",
		"\n",
	}
	rapid.Check(t, func(r *rapid.T) {
		template, lines := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n", map[string]int{}
		for i, filler := range rapid.SliceOfN(rapid.SampledFrom(fillers), 1, 8).Draw(r, "fillers") {
			if strings.Contains(filler, "%") {
				filler = fmt.Sprintf(filler, i)
			}
			key := fmt.Sprint("key", i)
			template += filler + "  " + key + ": {{ .Release.Name }}\n"
			lines[key] = strings.Count(template, "\n")
		}
		o := render(t, read(t, plain, "-- templates/a.yaml --\n"+template)).Manifest[0]
		for key, line := range lines {
			if at := o.Source.At("data", key); at.Line != line || !strings.HasSuffix(at.File, "templates/a.yaml") {
				r.Fatalf("%s is at %s, want line %d of:\n%s", key, at, line, template)
			}
		}
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const template = "---\n# nothing\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.name }}\n  labels: {a: b, a: c}\n---\n"
	dir := testenv.Files(t, "")
	for file, text := range map[string]string{"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\nappVersion: 1.5\n", "values.yaml": "name: x\n", "templates/a.yaml": template} {
		dir.Write(file, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"))
	}
	c, err := chart.Read(dir.Path)
	must(t, err)
	objects := render(t, c).Manifest
	if len(objects) != 1 || objects[0].GetName() != "x" || objects[0].Source.At("metadata", "name").Line != 7 || c.AppVersion != "1.5" {
		t.Errorf("objects = %v, appVersion = %q", objects, c.AppVersion)
	}
}

func TestAReleaseGetsItsImage(t *testing.T) {
	const (
		repository = "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
		image      = "quay.io/acme/operator:v2.0.0"
	)
	for title, c := range map[string]struct{ values, template string }{
		"an empty tag":      {"image: {repository: old.io/x/operator, tag: ''}", repository},
		"a tag":             {"image:\n  repository: old.io/x/operator # ours\n  tag: v1\n", repository},
		"a registry":        {"image: {registry: old.io, repository: x/operator, tag: v1}", "{{ .Values.image.registry }}/" + repository},
		"one value, deeper": {"manager: {image: 'old.io/x/operator:v1'}\nproxy: {image: 'old.io/x/proxy:v1'}", "{{ .Values.manager.image }}"},
	} {
		t.Run(title, func(t *testing.T) {
			original := read(t, plain+"appVersion: v1\n", "-- values.yaml --\n"+c.values+"\n-- templates/a.yaml --\n{apiVersion: v1, kind: Pod, image: \""+c.template+"\"}\n")
			released, err := original.Released("2.0.0", "old.io/x/operator:v1", name.MustParseReference(image).(name.Tag))
			must(t, err)
			if got := render(t, released).Manifest[0].Object["image"]; got != image {
				t.Errorf("image = %s", got)
			}
			values := string(released.Changes(original)[original.Path("values.yaml")])
			for _, kept := range []string{"# ours", "old.io/x/proxy:v1"} {
				if strings.Contains(c.values, kept) != strings.Contains(values, kept) {
					t.Errorf("%q is lost from:\n%s", kept, values)
				}
			}
		})
	}
}

func TestDependenciesAreFetched(t *testing.T) {
	t.Setenv("SLIPWAY_CACHE", t.TempDir())
	redis := func(version string) *chart.Chart {
		return read(t, "name: redis\nversion: "+version+"\n", "-- templates/a.yaml --\n{apiVersion: v1, kind: Service, metadata: {name: 'redis-{{ .Chart.Version }}'}}\n")
	}
	versions := []string{"1.0.0", "1.2.0", "2.0.0"}
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if version, isArchive := strings.CutSuffix(r.URL.Path[1:], ".tgz"); isArchive {
			archive, _ := redis(version).Archive()
			_, _ = w.Write(archive)
			return
		}
		fmt.Fprintln(w, "entries:\n  redis:")
		for _, version := range versions {
			fmt.Fprintf(w, "  - {name: redis, version: %s, urls: [%[1]s.tgz]}\n", version)
		}
	}))
	defer repository.Close()
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer images.Close()
	host := strings.TrimPrefix(images.URL, "http://")
	for _, version := range versions {
		artifact, err := redis(version).Artifact()
		must(t, err)
		tag, err := name.NewTag(host + "/charts/redis:" + version)
		must(t, err)
		must(t, store.Remote{}.Push(t.Context(), tag, artifact))
	}

	offline := store.Remote{Only: []string{}}
	dependsOn := func(where string) string {
		return plain + "dependencies: [{name: redis, version: 1.x, condition: redis.enabled, repository: '" + where + "'}]\n"
	}
	const lock = "-- Chart.lock --\ndependencies: [{name: redis, version: 1.0.0}]\n"
	for _, where := range []string{repository.URL, "oci://" + host + "/charts"} {
		for files, want := range map[string]string{"": "redis-1.2.0", lock: "redis-1.0.0"} {
			c, err := read(t, dependsOn(where), files).WithDependencies(t.Context(), offline, chart.Values{})
			must(t, err)
			if objects := render(t, c).Manifest; len(objects) != 1 || objects[0].GetName() != want {
				t.Errorf("%s gives %v, want %s", where, objects, want)
			}
		}
	}

	const elsewhere = "https://charts.example.com"
	_, err := read(t, dependsOn(elsewhere), "").WithDependencies(t.Context(), offline, chart.Values{})
	if missing, ok := errors.AsType[*chart.MissingError](err); !ok || !strings.Contains(missing.Fix, "--online") {
		t.Errorf("err = %v", err)
	}
	_, err = read(t, dependsOn(elsewhere), "-- values.yaml --\nredis: {enabled: false}\n").WithDependencies(t.Context(), offline, chart.Values{})
	must(t, err)
}
