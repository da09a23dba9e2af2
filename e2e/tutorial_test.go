package e2e

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestTutorial(t *testing.T) {
	t.Parallel()
	text := readTree(t, "docs")["docs/tutorial.md"]
	t.Run("as written", func(t *testing.T) {
		t.Parallel()
		followTutorial(t, newUser(t, t.TempDir()), text)
	})
	t.Run("without isolation", func(t *testing.T) {
		testenv.Long(t)
		t.Parallel()
		followTutorial(t, newUser(t, t.TempDir()), strings.Replace(text, "\nslipway cluster up\n", "\nslipway cluster up --isolation none\nslipway cluster status # prints \"none\"\n", 1))
	})
	t.Run("through Make", func(t *testing.T) {
		testenv.Long(t)
		t.Parallel()
		u, viaMake := newUser(t, t.TempDir()), text
		u.give("make")
		for _, row := range regexp.MustCompile("\\| `(slipway \\w+)` \\| `(make .+)` \\|").FindAllStringSubmatch(text, -1) {
			viaMake = strings.ReplaceAll(viaMake, "\n"+row[1], "\n"+row[2])
		}
		if strings.Count(viaMake, "\nmake ") != 5 {
			t.Fatal("the table of targets no longer matches the commands")
		}
		followTutorial(t, u, viaMake)
	})
}

var (
	// A block of commands, a change to a file, or the sentence that names that file.
	tutorialPart = regexp.MustCompile("(?ms)^```(sh|diff)\n(.*?)^```$|^In `(\\S+)`")
	// A line, or one with its here-document.
	shellCommand = regexp.MustCompile(`.*<<EOF\n(?s:.*?)\nEOF\n|.*\n`)
	// What a comment can say about its command.
	printsComment = regexp.MustCompile(`# prints "(.+)"(?: (\d+) times)?`)
	ctrlCComment  = regexp.MustCompile(`# press Ctrl-C after "(.+)"`)
	changeComment = regexp.MustCompile(`# change "(.+)" to "(.+)"`)
)

// reader follows the tutorial in a shell of its own, since the PATH has none.
type reader struct {
	t     *testing.T
	shell *interp.Runner
	line  string
	shown string
}

func followTutorial(t *testing.T, u *user, text string) {
	followSteps(t, u, text)
	(&invocation{t: t, cache: u.cache, tmp: u.temp}).wantNothingLeft()
}

func followSteps(t *testing.T, u *user, text string) {
	u.give("test-editor")
	r := &reader{t: t}
	var err error
	r.shell, err = interp.New(interp.Dir(u.dir), interp.Env(expand.ListEnviron(append(u.env, "KUBE_EDITOR=test-editor")...)),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return r.exec }))
	must(t, err)
	file := ""
	for _, part := range tutorialPart.FindAllStringSubmatch(text, -1) {
		switch part[1] {
		case "":
			file = part[3]
		case "diff":
			applyDiff(t, filepath.Join(r.shell.Dir, file), part[2])
		case "sh":
			for _, command := range shellCommand.FindAllString(part[2], -1) {
				r.enter(command)
			}
		}
	}
}

func (r *reader) enter(line string) {
	r.line, r.shown = line, ""
	program, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	must(r.t, err)
	if err := r.shell.Run(r.t.Context(), program); err != nil {
		r.t.Fatalf("%s%v\n%s", line, err, r.shown)
	}
	if m := printsComment.FindStringSubmatch(line); m != nil {
		if times, _ := strconv.Atoi(m[2]); !strings.Contains(r.shown, m[1]) || times > 0 && strings.Count(r.shown, m[1]) != times {
			r.t.Fatalf("%s%s", line, r.shown)
		}
	}
	if strings.Contains(r.shown, "warning: ") {
		r.t.Errorf("a warning from %s%s", line, r.shown)
	}
}

func (r *reader) exec(ctx context.Context, args []string) error {
	context := interp.HandlerCtx(ctx)
	switch args[0] {
	case "mkdir":
		return os.Mkdir(filepath.Join(context.Dir, args[1]), 0o755)
	case "cp":
		return os.CopyFS(filepath.Join(context.Dir, args[3]), os.DirFS(filepath.Join(context.Dir, args[2])))
	case "cat":
		_, err := io.Copy(context.Stdout, context.Stdin)
		return err
	}
	path, err := interp.LookPathDir(context.Dir, context.Env, args[0])
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: path, Args: args, Dir: context.Dir}
	for name := range context.Env.Each {
		if value := context.Env.Get(name); value.Exported && value.IsSet() {
			cmd.Env = append(cmd.Env, name+"="+value.String())
		}
	}
	if m := changeComment.FindStringSubmatch(r.line); m != nil {
		cmd.Env = append(cmd.Env, "EDIT_FROM="+m[1], "EDIT_TO="+m[2])
	}
	if m := ctrlCComment.FindStringSubmatch(r.line); m != nil {
		running := inBackground(r.t, cmd)
		r.shown = running.await(m[1])
		running.interrupt()
		return nil
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err = cmd.Run()
	r.shown += stdout.String() + stderr.String()
	_, _ = context.Stdout.Write([]byte(stdout.String()))
	return err
}

func applyDiff(t *testing.T, path, diff string) {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	text, err := os.ReadFile(path)
	if must(t, err); strings.Count(string(text), before) != 1 {
		t.Fatalf("%s does not have this once:\n%s", path, before)
	}
	must(t, os.WriteFile(path, []byte(strings.Replace(string(text), before, after, 1)), 0o644))
}

// editorMain is the editor that `kubectl edit` opens.
func editorMain() {
	text, err := os.ReadFile(os.Args[1])
	if err != nil || os.WriteFile(os.Args[1], []byte(strings.ReplaceAll(string(text), os.Getenv("EDIT_FROM"), os.Getenv("EDIT_TO"))), 0o600) != nil {
		os.Exit(1)
	}
}
