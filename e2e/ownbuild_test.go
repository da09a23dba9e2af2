package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// The ways in which projects build and ship, which a rehearsal follows with no setting.

const lastStage = "USER 65532:65532\n"

// A go line that is too low, files beside the source, another user and a wrapper, all in both releases.
func TestItRunsAsItsOwnBuildDoes(t *testing.T) {
	t.Parallel()
	play(t, testenv.Example, []scenario{{
		name: "all at once", args: oneMode,
		before: func(p testenv.Dir) {
			p.Write("go.mod", regexp.MustCompile(`(?m)^go .*`).ReplaceAllString(p.Read("go.mod"), "go 1.26"))
			p.Write("cmd/assets/banner.txt", "hello")
			p.Write("hack/start.sh", "#!/bin/sh\nset -e\nexport GREETING=\"hello $WHO\"\nexec /manager --leader-elect \"$@\"\n")
			p.Replace("Dockerfile", lastStage, "COPY --from=builder --chown=1001 /workspace/cmd/assets /workspace/cmd/assets\nCOPY hack/start.sh /\nENV WHO=world\nUSER 1001\n")
			p.Replace(managerYAML, "command: [/manager]\n        args: [--leader-elect]", "command: [/start.sh]\n        args: [--zap-devel]")
			p.Replace(managerYAML, "          readOnlyRootFilesystem: true\n", "")
			insert(p, mainGo, "\toptions.Scheme = runtime.NewScheme()", `_, file, _, _ := goruntime.Caller(0)
				banner, failure := os.OpenFile(filepath.Join(filepath.Dir(file), "assets", "banner.txt"), os.O_RDWR, 0)
				if failure != nil || banner.Name() != "/workspace/cmd/assets/banner.txt" || os.Getuid() != 1001 || os.Getenv("GREETING") != "hello world" || len(os.Args) != 3 {
					panic(fmt.Sprint(failure, file, os.Getuid(), os.Getenv("GREETING"), os.Args))
				}`, `goruntime "runtime"`, `"path/filepath"`)
		},
		check: func(r result) {
			r.wantClean()
			r.wantFinding(finding.Info, finding.Build, "starts /start.sh, which was not run")
		},
	}, {
		name: "near miss: a command that the real image lacks too", long: true, args: oneMode,
		change: func(p testenv.Dir) { p.Replace(managerYAML, "command: [/manager]", "command: [/start.sh]") },
		check: func(r result) {
			r.wantFault(finding.Crash, "cannot start")
			if len(r.of(finding.Warning)) > 0 {
				r.t.Errorf("a container that never ran did not run on\n%s", r.text)
			}
		},
	}, {
		name: "a command that only the real image has",
		change: func(p testenv.Dir) {
			p.Replace("Dockerfile", "gcr.io/distroless/static:nonroot", "python:3")
			p.Replace(managerYAML, "command: [/manager]", "command: [python, -m, launcher]")
		},
		check: func(r result) { r.wantIncomplete("starts python -m launcher", "build.base") },
	}, {
		name:   "the earlier release does not compile",
		before: func(p testenv.Dir) { p.Write("cmd/old.go", "package main\n\nimport _ \"example.invalid/gone\"\n") },
		change: func(p testenv.Dir) { must(t, os.Remove(filepath.Join(p.Path, "cmd/old.go"))) },
		check:  func(r result) { r.wantIncomplete("the earlier release HEAD cannot be built", "--from") },
	}, {
		name: "source that its Dockerfile generates",
		change: func(p testenv.Dir) {
			p.Replace("Dockerfile", "RUN CGO", "RUN go generate ./...\nRUN CGO")
			p.Write("cmd/uses.go", "package main\n\nvar _ = generated\n")
		},
		check: func(r result) { r.wantIncomplete("runs a step before the compiler", "--image-archive") },
	}})
}

func TestTheManagersImageRunsAsAnOperand(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	p := testenv.Example(t)
	p.Write("slipway.yaml", "")
	p.Write("Makefile", "IMG ?= example.com/reverse-words:latest\n")
	p.Replace("Dockerfile", "gcr.io/distroless/static:nonroot", "alpine")
	p.Replace(operandsGo, "\t\tContainers: []corev1.Container{{", `InitContainers: []corev1.Container{{
			Name: "wait", Image: "example.com/reverse-words", Command: []string{"sleep", "1"},
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
		}},
		Containers: []corev1.Container{{
			Args: []string{"serve"},`)
	insert(p, mainGo, "\tvar logging zap.Options", `if os.Args[1] == "serve" { panic(http.ListenAndServe(":8080", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))) }`, `"net/http"`)
	r := rehearsal(t, p.Path, oneMode...)
	r.wantClean()
	if want := []string{"sleep of example.com/reverse-words"}; !slices.Equal(r.Simulated, want) {
		t.Errorf("simulated = %q, want only the program that the build lacks", r.Simulated)
	}
}

func TestTheShippedBundleIsRehearsed(t *testing.T) {
	t.Parallel()
	p := testenv.Example(t)
	newUser(t, p.Path).run(0, "generate bundle --version 0.5.0 --output-dir bundle/0.5.0")
	p.Commit()
	p.Replace(managerYAML, selectorLabel, "    matchLabels:\n") // which is not shipped
	r := rehearsal(t, p.Path, "--static", "--from", "HEAD")
	want := []string{"HEAD:bundle/0.5.0", "bundle/0.5.0"}
	if got := []string{r.Releases[0].Bundle, r.Releases[1].Bundle}; !slices.Equal(got, want) || r.code != 0 {
		t.Errorf("bundles = %q, want %q and a pass\n%s", got, want, r.text)
	}
}

func TestAPartialCloneHasItsEarlierReleases(t *testing.T) {
	t.Parallel()
	testenv.NeedPeer(t, "git")
	origin := testenv.Example(t)
	origin.Commit("v1.0.0")
	origin.Replace(managerYAML, selectorLabel, "    matchLabels:\n")
	origin.Commit("v1.1.0")
	git := func(dir string, args ...string) string {
		output, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, output)
		}
		return string(output)
	}
	git(origin.Path, "config", "uploadpack.allowFilter", "true")
	for _, filter := range []string{"blob:none", "tree:0"} {
		clone := t.TempDir()
		git(clone, "clone", "--filter="+filter, "file://"+origin.Path, ".")
		rehearsal(t, clone, static...).wantFault(finding.Selector, "upgrade from v1.0.0")
		if changed := git(clone, "status", "--porcelain"); strings.TrimSpace(changed) != "" {
			t.Errorf("with %s, the clone has changed:\n%s", filter, changed)
		}
	}
}
