package codegen

import (
	"crypto/sha256"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/slipway-dev/slipway/internal/host/memo"
)

// listing is the go command's last answer for a module. Asking takes most of a generation's time,
// and the answer changes only with go.mod, and with which files there are and what they import.
type listing struct {
	dir, subject, key string
}

func newListing(request packages.DriverRequest, patterns []string) listing {
	dir, _ := os.Getwd() // without it there is no go.mod, and so nothing is kept
	sum := sha256.New()
	fmt.Fprintln(sum, request.BuildFlags, slices.DeleteFunc(slices.Clone(request.Env), func(v string) bool { return !strings.HasPrefix(v, "GO") && !strings.HasPrefix(v, "CGO") }))
	program, _ := exec.LookPath("go")
	if info, err := os.Stat(program); err == nil {
		fmt.Fprintln(sum, program, info.Size(), info.ModTime().UnixNano())
	}
	settings, _ := os.UserConfigDir()
	for _, file := range []string{filepath.Join(settings, "go", "env"), "go.work", "go.sum", "vendor/modules.txt"} {
		fmt.Fprintln(sum, hashPath(file))
	}
	_ = walkFiles(dir, func(name string) bool { return name == "go.mod" || strings.HasSuffix(name, ".go") }, func(path string, text []byte) {
		if file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.ImportsOnly|parser.SkipObjectResolution); err == nil {
			text = text[:file.End()-1]
		}
		fmt.Fprintf(sum, "%s %d\n%s", path, len(text), text)
	})
	return listing{dir, fmt.Sprint("listing\x00", dir, patterns), fmt.Sprintf("%x\n", sum.Sum(nil))}
}

// recall returns the answer, if its files are still there.
func (l listing) recall() (response []byte, ok bool) {
	rest, ok := strings.CutPrefix(string(memo.Kept(l.subject)), l.key)
	dirs, answer, _ := strings.Cut(rest, "\n")
	for dir := range strings.SplitSeq(dirs, "\x00") {
		if _, err := os.Stat(dir); !ok || err != nil {
			return nil, false
		}
	}
	return []byte(answer), true
}

// remember keeps an answer that depends on nothing but the module, the module cache and the standard library.
func (l listing) remember(r response, answer []byte) {
	var dirs []string
	for _, pkg := range r.Packages {
		if pkg.PkgPath == "unsafe" {
			continue
		}
		if len(pkg.Errors) > 0 || len(pkg.CompiledGoFiles) == 0 {
			return
		}
		dir := filepath.Dir(pkg.CompiledGoFiles[0])
		first, _, _ := strings.Cut(pkg.PkgPath, "/")
		inside, isOwn := strings.CutPrefix(dir+"/", l.dir+"/")
		isOwn = isOwn && !slices.ContainsFunc(strings.FieldsFunc(inside, func(r rune) bool { return r == '/' }), gotoolIgnores)
		if isStandard := !strings.Contains(first, ".") && strings.HasSuffix(dir, "/src/"+pkg.PkgPath); !isOwn && !isStandard && !strings.Contains(dir, "@v") {
			return
		}
		dirs = append(dirs, dir)
	}
	if _, err := os.Stat("go.mod"); err == nil && !r.NotHandled && !memo.IsDraft(l.dir) {
		memo.Keep(l.subject, fmt.Appendf(nil, "%s%s\n%s", l.key, strings.Join(dirs, "\x00"), answer))
	}
}

// listedOnce respells ./... for a module that has no others inside it. controller-tools lists that
// pattern once for each go.mod below it, the module's own included, and then once more.
func listedOnce(dir string, patterns []string) []string {
	nested := false
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if nested = err != nil || d.Name() == "go.mod" && path != "go.mod"; nested {
			return fs.SkipAll
		}
		return nil
	})
	if !nested && slices.Equal(patterns, []string{"./..."}) {
		return []string{"pattern=./..."}
	}
	return patterns
}
