package recipe_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/project/recipe"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestUnwrap(t *testing.T) {
	const image = "FROM golang AS builder\nCOPY . .\nRUN go build -o /usr/local/bin/op ./cmd\nFROM ubi\nCOPY --from=builder /usr/local/bin/op /usr/local/bin/\n" +
		"ENV OPERATOR=/usr/local/bin/op\nCOPY bin /usr/local/bin\n"
	for _, c := range []struct {
		name, script string
		command      []string
		want         string
	}{
		{"by a variable", "exec ${OPERATOR} $@", []string{"/usr/local/bin/start", "-v"}, "{[/usr/local/bin/op -v] map[] false}"},
		{"by its parameters", `exec "$@"`, []string{"start", "op", "two words"}, "{[op two words] map[] false}"},
		{"exports", "export A=$POD B\nC=2 exec op", []string{"bash", "-e", "/usr/local/bin/start"}, "{[op] map[A:$(POD) B: C:2] false}"},
		{"the last branch", `if [ -n "$DEBUG" ]; then exec dlv exec op; else exec op run; fi`, []string{"start"}, "{[op run] map[] false}"},
		{"further steps", "cp a b\nexport KEY=$(cat key)\nexec op", []string{"start"}, "{[op] map[] true}"},
		{"inline, under an init", "", []string{"tini", "--", "sh", "-ec", `op --name "$1"`, "sh", "a"}, "{[op --name a] map[] false}"},
		{"another program", "exec python main.py", []string{"start"}, ""},
		{"itself", "exec start", []string{"start"}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, p := load(t, "-- Dockerfile --\n"+image+"-- bin/start --\n#!/bin/sh\n"+c.script)
			r, _, err := recipe.Manager(p, release, nil)
			testenv.Must(t, err)
			got := ""
			if inner, found := r.Unwrap(c.command, map[string]string{"POD": "$(POD)"}); found {
				got = fmt.Sprint(inner)
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAWrapperIsFoundWhereTheBuildStageHasCopiedIt(t *testing.T) {
	_, p := load(t, `-- Dockerfile --
FROM golang AS builder
WORKDIR /source
COPY . .
WORKDIR /build
RUN cp -r /source/* .
RUN go build -o manager main.go
FROM ubi9
COPY --from=builder /build/manager /bin/op
COPY --from=builder /build/hack/start /bin/start
-- main.go --
package main
-- hack/start --
#!/bin/sh
exec /bin/op $@
`)
	r, _, err := recipe.Manager(p, release, nil)
	testenv.Must(t, err)
	if inner, found := r.Unwrap([]string{"/bin/start", "-v"}, nil); !found || fmt.Sprint(inner.Command) != "[/bin/op -v]" {
		t.Errorf("got %v of files %v", inner, r.Files)
	}
}

func TestUser(t *testing.T) {
	for stage, want := range map[string]recipe.User{
		"gcr.io/distroless/static:nonroot":                           recipe.NonRoot,
		"gcr.io/distroless/static":                                   {},
		"registry.access.redhat.com/ubi9/ubi-minimal:latest":         {},
		"example.com/unknown":                                        recipe.NonRoot,
		"alpine|ENV ID=1001|USER ${ID}":                              {UID: 1001},
		"alpine|USER nobody:0":                                       {UID: 65534},
		"alpine|RUN useradd --uid 1500 -m app|USER app":              {UID: 1500, GID: 1500},
		"alpine AS one|USER 7:8|FROM one":                            {UID: 7, GID: 8},
		"gcr.io/distroless/static@sha256:" + strings.Repeat("0", 64): recipe.NonRoot,
	} {
		_, p := load(t, "-- Dockerfile --\nFROM "+strings.ReplaceAll(stage, "|", "\n"))
		r, _, err := recipe.Manager(p, release, nil)
		testenv.Must(t, err)
		if r.User != want {
			t.Errorf("%s: got %v, want %v", stage, r.User, want)
		}
	}
}
