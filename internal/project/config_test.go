package project_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const goMod = "-- go.mod --\nmodule example.com/Cache/v2\n"

func loadConfig(t *testing.T, text string) (*project.Project, error) {
	t.Helper()
	dir := testenv.Files(t, goMod)
	dir.Write(project.ConfigFile, text)
	return project.Load(dir.Path)
}

// wantRejection checks that err is a finding with a fix, and that "file:line: message; fix" has want in it.
func wantRejection(t *testing.T, err error, want string) {
	t.Helper()
	found := finding.From(err)
	if len(found) == 0 || found[0].Fix == "" {
		t.Fatalf("got %v, want a finding with a fix", err)
	}
	f := found[0]
	if got := fmt.Sprintf("%s:%d: %s; %s", filepath.ToSlash(f.Position.File), f.Position.Line, f.Message, f.Fix); !strings.Contains(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

var sameConfig = map[string]string{
	"plain":           "version: 1.2.0\nbuild: {main: ./cmd}\ntiming: {quiet: 3s}\n",
	"BOM and CRLF":    "\ufeffversion: 1.2.0\r\nbuild:\r\n  main: ./cmd\r\ntiming:\r\n  quiet: 3s\r\n",
	"JSON":            "{\n\t\"version\": \"1.2.0\", \"build\": {\"main\": \".\\/cmd\"}, \"timing\": {\"quiet\": \"3s\"}\n}",
	"empty documents": "---\n---\nversion: 1.2.0\nbuild: {main: ./cmd}\ntiming: {quiet: 3s, soak: }\ninstall:\n---\n# end\n",
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	for name, text := range sameConfig {
		t.Run(name, func(t *testing.T) {
			p, err := loadConfig(t, text)
			testenv.Must(t, err)
			if c := p.Config; c.Version != "1.2.0" || c.Build.Main != "./cmd" || c.Timing.Quiet.Or(0) != 3*time.Second || c.Timing.Soak.Or(7) != 7 {
				t.Errorf("got %+v", c)
			}
		})
	}
}

var badConfig = []struct{ name, text, want string }{
	{"unquoted version", "version: 1.10", "1: version is a number, but must be a string; put the value in quotes"},
	{"short version", "version: '1.2'", `1: version "1.2" is not a semantic version`},
	{"misspelt key", "build:\n  mian: ./cmd", `2: unknown key "build.mian"`},
	{"word for a list", "version: 1.0.0\nbuild:\n  tags: a", "3: build.tags is a string, but must be a list"},
	{"unquoted variable", "install:\n  env:\n    A: a\n    DEBUG: true", "4: install.env.DEBUG is a boolean, but must be a string; put the value in quotes"},
	{"duration with no unit", "timing:\n  soak: 30", `2: timing.soak "30" is not a positive duration`},
	{"install mode", "install:\n  mode: all", "2: install.mode \"all\" is not an install mode; choose one of AllNamespaces"},
	{"namespace", "install:\n  namespace: My_NS", `2: install.namespace "My_NS" is not a namespace name`},
	{"two sources", "releases:\n  v1.0.0:\n    manifests: {bundle: a, kustomize: b}", "3: releases.v1.0.0.manifests sets both"},
	{"image with no main", "images:\n- {name: example.com/a, main: .}\n- name: example.com/b", "3: images.1 needs a name and a main"},
	{"image name", "build:\n  name: Not An Image", `2: build.name "Not An Image" is not an image reference`},
	{"absolute main", "build:\n  main: /src/cmd", "2: build.main is an absolute path"},
	{"absolute file", "build:\n  files:\n  - {from: /a, to: /a}", "3: build.files.0.from is an absolute path"},
}

func TestBadConfig(t *testing.T) {
	for _, c := range badConfig {
		t.Run(c.name, func(t *testing.T) {
			_, err := loadConfig(t, c.text)
			wantRejection(t, err, "slipway.yaml:"+c.want)
		})
	}
}

func FuzzConfig(f *testing.F) {
	for _, text := range sameConfig {
		f.Add(text)
	}
	for _, c := range badConfig {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := loadConfig(t, text)
		if err != nil {
			wantRejection(t, err, "slipway.yaml:")
		} else if p.Config.Timing.Quiet.Or(1) <= 0 {
			t.Errorf("accepted %+v", p.Config.Timing)
		}
	})
}
