package recipe_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/recipe"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const source = `-- PROJECT --
-- go.mod --
module example.com/op
-- cmd/main.go --
package main
-- tools/gen/main.go --
package main
-- charts/a.yaml --
-- LICENSE --
`

var release = recipe.Release{Version: "1.2.0", Commit: "abc"}

func load(t *testing.T, files string) (testenv.Dir, *project.Project) {
	t.Helper()
	dir := testenv.Files(t, source+files)
	p, err := project.Load(dir.Path)
	testenv.Must(t, err)
	return dir, p
}

func describe(r *recipe.Recipe, notes []finding.Finding) string {
	var parts []string
	for _, b := range r.Binaries {
		parts = append(parts, strings.Join(append([]string{b.Path + "=" + path.Join(b.Dir, b.Main[0])}, append(b.Tags, b.Stamps...)...), ","))
	}
	for _, f := range r.Files {
		parts = append(parts, f.To+"<"+f.From)
	}
	parts = append(append(parts, fmt.Sprint(append(r.Entrypoint, r.Cmd...))), r.Env...)
	for _, note := range notes {
		parts = append(parts, fmt.Sprintf("(%d: %s)", note.Position.Line, note.Message))
	}
	return strings.Join(parts, " ")
}

// staged is a Dockerfile like the scaffold's, with the given instructions in its first stage.
func staged(instructions string) string {
	return "FROM golang AS builder\nWORKDIR /workspace\nCOPY . .\n" + instructions +
		"\nFROM gcr.io/distroless/static\nCOPY --from=builder /workspace/manager .\nENTRYPOINT [\"/manager\"]\n"
}

var managers = []struct{ name, dockerfile, makefile, other, want string }{
	{name: "no build files", want: "/manager=cmd [/manager]"},
	{name: "scaffold", dockerfile: staged("RUN CGO_ENABLED=0 GOOS=${TARGETOS:-linux} go build -a -o manager cmd/main.go"), want: "/manager=cmd/main.go [/manager]"},
	{
		name:       "BOM, CRLF, comments and continuations",
		dockerfile: "\ufeff" + strings.ReplaceAll(staged("run go build \\ \n  # why\n  -tags a,b -ldflags=-X=main.v=\\\n1 -o manager example.com/op/cmd"), "\n", "\r\n"),
		want:       "/manager=cmd,a,b,main.v=1 [/manager]",
	},
	{
		name:       "build arguments from Make",
		dockerfile: staged("ARG SHA\nARG FLAGS\nENV LD=$FLAGS\nRUN go build -ldflags \"$LD -X main.sha=$SHA\" -o manager ./cmd"),
		makefile:   "docker-build:\n\tif ( broken\n\tdocker build --build-arg=SHA=$(shell git rev-parse HEAD) --build-arg FLAGS='-s -X main.v=$(VERSION)' .",
		want:       "/manager=cmd,main.v=1.2.0,main.sha=abc [/manager]",
	},
	{
		name:       "Make inside the image",
		dockerfile: staged("RUN make manager"),
		makefile:   "manager:\n\tgo build -ldflags \"-X main.Version=$(shell cat V) -X main.date=$$(date)\" -o $@ ./cmd",
		want:       "/manager=cmd,main.Version=1.2.0 [/manager] (0: not stamped, because the value is not plain: main.date)",
	},
	{name: "subshell", dockerfile: staged("RUN (cd tools && go build ./gen) && go build -tags a -o manager ./cmd"), want: "/manager=cmd,a [/manager]"},
	{name: "here-document", dockerfile: staged("RUN bash -e <<EOF\ncd tools\ngo build -o ../manager ./gen\nEOF"), want: "/manager=tools/gen [/manager]"},
	{name: "no here-document", dockerfile: staged("RUN echo $((1<<x)) \"a <<b\"\nRUN go build -o manager ./tools/gen"), want: "/manager=tools/gen [/manager]"},
	{name: "JSON form", dockerfile: staged(`RUN ["go", "build", "-ldflags", "-X 'main.v=a b'", "-o", "manager", "./cmd"]`), want: "/manager=cmd,main.v=a b [/manager]"},
	{name: "shell in JSON form", dockerfile: staged(`RUN ["/bin/sh", "-c", "go build -tags a -o manager ./cmd"]`), want: "/manager=cmd,a [/manager]"},
	{
		name: "files, a second program and what cannot be followed",
		dockerfile: "FROM golang AS Build\nWORKDIR /src\nCOPY . .\nRUN go build -o bin/ ./tools/gen && go build -o bin/op ./cmd\nFROM ubi\nRUN dnf install git\n" +
			"COPY --from=build /src/bin/gen /usr/bin\nCOPY --from=0 /src/bin/op /usr/bin/\nWORKDIR /app\nCOPY --from=build /src/charts charts\nCOPY LIC* /app\n" +
			"ENV A=1 PATH=/x\nENV A two words\nENTRYPOINT exec op exec",
		want: "/usr/bin/op=cmd /usr/bin/gen=tools/gen /app/charts<charts /app/LICENSE<LICENSE [op exec] A=two words (6: the image lacks what this RUN adds)",
	},
	{
		name:       "program built before the image",
		dockerfile: "FROM scratch\nCOPY bin/manager_${TARGETARCH} /op\nCMD [\"/op\"]",
		makefile:   "manager:\n\tgo build -o bin/manager_amd64 ./tools/gen",
		want:       "/op=tools/gen [/op]",
	},
	{name: "only a CMD", dockerfile: "FROM scratch\nCMD [\"/op\"]", want: "/op=cmd [/op]"},
	{name: "Dockerfile that Make names", makefile: "docker-build:\n\tpodman build --file=build/D .", other: "-- build/D --\nFROM scratch\nENTRYPOINT [\"/op\"]", want: "/op=cmd [/op]"},
	{
		name:       "a second Dockerfile for debugging",
		makefile:   "docker-build:\n\tif [ ${PROFILE} != debug ]; then \\\n\tdocker build -t op . ; \\\n\telse \\\n\tdocker build -t op -f debug.Dockerfile . ; \\\n\tfi",
		dockerfile: "FROM scratch\nENTRYPOINT [\"/op\"]",
		other:      "-- debug.Dockerfile --\nFROM scratch\nENTRYPOINT [\"/debugged\"]",
		want:       "/op=cmd [/op]",
	},
	{name: "ko", other: "-- .ko.yaml --\nbuilds: [{main: ./tools/gen, ldflags: ['-X a.version={{.Env.V}}']}]", want: "/manager=tools/gen,a.version=1.2.0 [/manager]"},
	{
		name:       "slipway.yaml",
		dockerfile: staged("RUN go build -tags a -o manager ./cmd"),
		other: "-- slipway.yaml --\nbuild: {main: tools/gen, tags: [], ldflags: '-X a.b={version}+{commit}', entrypoint: [op, run],\n" +
			"  files: [{from: LICENSE, to: doc/}, {from: charts, to: /c/}]}",
		want: "/usr/local/bin/op=tools/gen,a.b=1.2.0+abc /doc/LICENSE<LICENSE /c<charts [op run]",
	},
}

func TestManager(t *testing.T) {
	for _, c := range managers {
		t.Run(c.name, func(t *testing.T) {
			dir, p := load(t, c.other)
			if c.dockerfile != "" {
				dir.Write("Dockerfile", c.dockerfile)
			}
			dir.Write("Makefile", c.makefile)
			r, notes, err := recipe.Manager(p, release, nil)
			testenv.Must(t, err)
			if got := describe(r, notes.All()); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestRunawayDockerfilesStillGiveTheManager(t *testing.T) {
	for name, instructions := range map[string]string{
		"doubling variable": "ENV A=ha\n" + strings.Repeat("ENV A=$A$A\n", 60),
		"doubling script":   "RUN A=ha" + strings.Repeat("; A=$A$A", 60),
		"doubling copies":   strings.Repeat("COPY --from=builder / /a/\n", 60),
		"braces":            "RUN echo {1..999999999}{1..999999999}",
		"nesting":           "RUN " + strings.Repeat(strings.Repeat("( ", 1<<10)+"\\\n", 1<<10) + "true",
	} {
		t.Run(name, func(t *testing.T) {
			_, p := load(t, "-- Dockerfile --\n"+staged(instructions+"\nRUN go build -tags a -o manager ./cmd"))
			r, notes, err := recipe.Manager(p, release, nil)
			testenv.Must(t, err)
			if got := describe(r, notes.All()); got != "/manager=cmd,a [/manager]" {
				t.Errorf("got %.200s", got)
			}
		})
	}
}

func TestMissingSourceIsRejected(t *testing.T) {
	for _, c := range []struct{ name, files, want string }{
		{"main", "-- slipway.yaml --\nbuild:\n  main: nowhere", "slipway.yaml:2:3: error: the main package nowhere does not exist"},
		{"file", "-- slipway.yaml --\nbuild:\n  files: [{from: nothing, to: /}]", "slipway.yaml:2:3: error: the file nothing does not exist"},
		{"no program", "-- cmd/main.go --\npackage library", "found no main package"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, p := load(t, c.files)
			if _, _, err := recipe.Manager(p, release, nil); finding.From(err) == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}

func TestExtra(t *testing.T) {
	_, p := load(t, "-- slipway.yaml --\nimages: [{name: example.com/gen, main: ./tools/gen/main.go, ldflags: '-X\u00a0a.b={version}'}]")
	r, err := recipe.Extra(p, release, 0)
	testenv.Must(t, err)
	if got, want := describe(r, nil), "/gen=tools/gen/main.go,a.b=1.2.0 [/gen]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzManager(f *testing.F) {
	for _, c := range managers {
		f.Add(c.dockerfile, c.makefile)
	}
	f.Add(staged(`RUN A=${B:-1}; export C="${A/1/2}${A:0:1}${#A}$((A+1))"; go build -o manager <(x) ${!A} ${A[@]}`), "")
	f.Add("COPY . .\nRUN go build -o manager ./cmd", "") // no FROM
	f.Fuzz(func(t *testing.T, dockerfile, makefile string) {
		if strings.Contains(makefile, "..") {
			t.Skip("could include files outside the test's directory")
		}
		dir, p := load(t, "")
		dir.Write("Dockerfile", dockerfile)
		dir.Write("Makefile", makefile)
		r, _, err := recipe.Manager(p, release, nil)
		if finding.From(err) != nil { // Docker would refuse it too
			return
		}
		testenv.Must(t, err)
		if b := r.Binaries[0]; !path.IsAbs(b.Path) || !p.Has(path.Join(b.Dir, b.Main[0])) {
			t.Errorf("cannot build %+v", b)
		}
	})
}
