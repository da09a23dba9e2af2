package script

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/testenv"
)

const imports = "import { read, write, print, Encoding, Format } from '@jkcfg/std'; import * as fs from '@jkcfg/std/fs';"

func TestAFailedRunSaysWhereAndWritesNothing(t *testing.T) {
	const others = `-- data.txt --
before
-- bad.yaml --
a: 1
	b: 2
-- bad.json --
{"a": 1,
 "b": }
-- lib/fail.ts --
interface Unused { a: number }
export function fail(): never {
  throw new RangeError('too many');
}
`
	brief, small := Options{Timeout: 200 * time.Millisecond}, Options{Memory: 64 << 20}
	for name, c := range map[string]struct {
		line        string
		options     Options
		where, what string
	}{
		"syntax":             {line: "let x = ;", where: "main.ts:3:9", what: "Unexpected"},
		"unknown export":     {line: "fs.readFile();", where: "main.ts:3:4", what: "readFile"},
		"unknown module":     {line: "import 'node:fs';", where: "main.ts:3:8", what: "no such module"},
		"throw in an import": {line: "import { fail } from './lib/fail'; await 0; fail();", where: "lib/fail.ts:3:9", what: "RangeError: too many"},
		"throw of a string":  {line: "await 0; throw 'plain';", where: "main.ts:3:10", what: "plain"},
		"lost rejection":     {line: "read('absent.json');", where: "main.ts:3:1", what: "no such file"},
		"bad YAML":           {line: "await read('bad.yaml');", where: "bad.yaml:2", what: "invalid YAML"},
		"bad JSON":           {line: "await read('bad.json');", where: "bad.json:2", what: "invalid JSON"},
		"never settled":      {line: "await new Promise(() => {});", where: "main.ts", what: "nothing settles"},
		"while":              {line: "while (true) {}", options: brief, where: "main.ts:3", what: "time limit"},
		"for, caught":        {line: "for (;;) try { for (;;) {} } catch {}", options: brief, where: "main.ts:3", what: "time limit"},
		"endless promises":   {line: "for (;;) await 0;", options: brief, where: "main.ts", what: "time limit"},
		"slow expression":    {line: "/(a+)+(?=b)/.test('a'.repeat(60));", options: brief, where: "main.ts", what: "time limit"},
		"recursion":          {line: "function f() { f(); } f();", where: "main.ts:3", what: "too deep"},
		"growth":             {line: "const a = []; for (;;) a.push(new ArrayBuffer(1e5));", options: small, where: "main.ts", what: "memory limit of 64 MiB"},
		"one vast value":     {line: "const a = new ArrayBuffer(2 ** 46); for (;;) {}", options: small, where: "main.ts", what: "memory limit"},
		"endless output":     {line: "const s = 'x'.repeat(1e5); for (;;) print(s);", options: small, where: "main.ts:3", what: "output is past its limit"},
		"file and directory": {line: "write(1, 'new/a'); write(1, 'new');", where: "main.ts:3:20", what: "a file and a directory"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if info, _ := debug.ReadBuildInfo(); name == "one vast value" && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
				t.Skip("the race detector has too few addresses for it, and ends the process with a message of its own")
			}
			p := newProject(t, imports+"\nwrite('after', 'data.txt'); write(1, 'new/b');\n"+c.line, others)
			_, err := p.run("", c.options)
			wantFinding(t, err, c.where, c.what)
			if _, err := os.Stat(filepath.Join(p.Path, "new")); err == nil || p.Read("data.txt") != "before\n" {
				t.Error("the files changed")
			}
		})
	}
}

func TestAScriptStaysInItsDirectories(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a script reached the network") }))
	t.Cleanup(server.Close)
	outside := testenv.Files(t, "-- secret.json --\n{}\n-- lib.js --\nexport default 1;\n")
	schema := "import { validateWithObject } from '@jkcfg/std/schema'; validateWithObject"
	for line, want := range map[string]string{
		"await read('a/../../secret.json')":                     "outside the input directory",
		"await read('" + outside.Path + "/secret.json')":        "nothing is mounted",
		"await read('link/secret.json')":                        "symbolic link",
		"await read('secret.json', { module: 'script:../..' })": "cannot read",
		"fs.dir('link')":                                                    "symbolic link",
		"write(1, '../new.json')":                                           "outside the output directory",
		"write(1, 'link/new.json')":                                         "symbolic link",
		"write(1, 'dangling')":                                              "symbolic link",
		"import '../lib.js'":                                                "outside the script's directory",
		"import '" + outside.Path + "/lib.js'":                              "outside the script's directory",
		"import './link/lib.js'":                                            "symbolic link",
		"__host.readInput('" + outside.Path + "/secret.json')":              "not on the command line",
		schema + "(1, { $ref: '" + server.URL + "/a.json' })":               "no network",
		schema + "(1, { $ref: 'file://" + outside.Path + "/secret.json' })": "no such file",
		"process.env":                                                       "process is not defined",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, imports+line, "")
			for link, target := range map[string]string{"link": outside.Path, "dangling": filepath.Join(outside.Path, "new.json")} {
				target, err := filepath.Rel(p.Path, target)
				must(t, err)
				must(t, os.Symlink(target, filepath.Join(p.Path, link)))
			}
			_, err := p.run("", Options{})
			wantFinding(t, err, "main.ts:1", want)
			if entries, _ := os.ReadDir(outside.Path); len(entries) != 2 {
				t.Errorf("the directory outside holds %v", entries)
			}
		})
	}
}

func TestWithoutDirectoriesOnlyMountsAreRead(t *testing.T) {
	outside := testenv.Files(t, "-- dir/a.yaml --\nv: 1\n-- b.txt --\nv: 2\n")
	p := newProject(t, imports+`
print([(await read('/data/a.yaml')).v, (await read('/data/b.yaml')).v, fs.dir('/data').files[0].path].join());
for (const attempt of [() => read('main.ts'), () => read('/data/../b.txt'), () => write(1, 'a.json')]) {
  try { await attempt(); } catch (e) { print(e.message); }
}`, "")
	mounts := []Mount{{Source: outside.Path + "/b.txt", Target: "/data/b.yaml"}, {Source: outside.Path + "/dir", Target: "/data"}}
	p.wantOutput("", Options{ScriptDir: p.Path, Mounts: mounts}, `1,2,/data/a.yaml
cannot read main.ts: the script has no directory to read from
cannot read /b.txt: the path is absolute, and nothing is mounted there
cannot write a.json: this script may write only to its standard output
`)
}

func TestAScriptReadsWhatItWrote(t *testing.T) {
	p := newProject(t, imports+"write({ b: 1e6, a: [] }, 'out/a.yaml'); write('', 'empty', { format: Format.Raw }); print((await read('out/a.yaml')).b);", "")
	p.wantOutput("", Options{}, "1000000\n")
	if got := p.Read("out/a.yaml") + p.Read("empty"); got != "a: []\nb: 1000000\n" {
		t.Errorf("wrote %q", got)
	}
}

func TestWaitingForInputIsNotTimed(t *testing.T) {
	t.Parallel()
	r, w := io.Pipe()
	time.AfterFunc(1500*time.Millisecond, func() { w.Close() })
	newProject(t, imports+"print(await read());", "").wantOutput("", Options{Stdin: r, Timeout: time.Second}, "null\n")
}

func TestCancellingEndsAScript(t *testing.T) {
	program, _, err := Source{Dir: ".", Name: InlineName, Text: "for (;;) {}"}.Compile()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := Run(ctx, program, Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestACrashOfTheEngineIsAFinding(t *testing.T) {
	t.Parallel()
	_, err := newProject(t, "import { validateWithObject } from '@jkcfg/std/schema'; validateWithObject(1, { $ref: '#' });", "").run("", Options{})
	wantFinding(t, err, "main.ts", "too deep")
}
