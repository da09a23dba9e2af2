package recipe

import (
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/makefile"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// A script that is longer is not read, and a value that is longer is unknown: variables that
// repeat each other would otherwise grow without end.
const (
	maxScript = 64 << 10
	maxValue  = 16 << 10
	// maxExpansion is the most that the variables of one script may add up to.
	maxExpansion = 1 << 20
)

// Calls returns the words of each simple command in a script. A subshell's are between "(" and ")".
func Calls(script string) [][]string { return new(inference).calls(script, nil) }

// calls returns the words of each simple command in a script, expanded with env.
// A subshell's commands stand between the calls "(" and ")".
func (in *inference) calls(script string, env map[string]string) (calls [][]string) {
	if len(script) > maxScript {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	env = maps.Collect(maps.All(env))
	expanded := 0
	config := &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			value := env[name]
			if expanded += len(value); len(value) > maxValue || expanded > maxExpansion && value != "" {
				return makefile.Unknown
			}
			return value
		}),
		CmdSubst: func(out io.Writer, command *syntax.CmdSubst) error {
			var text strings.Builder
			for _, statement := range command.Stmts {
				_ = syntax.NewPrinter().Print(&text, statement)
			}
			_, err := io.WriteString(out, in.release.shell(text.String()))
			return err
		},
	}
	assign := func(assignments []*syntax.Assign) {
		for _, a := range assignments {
			if a.Name != nil && a.Value != nil {
				env[a.Name.Value], _ = expand.Literal(config, a.Value)
			}
		}
	}
	var visit func(syntax.Node) bool
	visit = func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell:
			calls = append(calls, []string{"("})
			for _, statement := range node.Stmts {
				syntax.Walk(statement, visit)
			}
			calls = append(calls, []string{")"})
			return false
		case *syntax.DeclClause:
			assign(node.Args)
			return false
		case *syntax.CallExpr:
			if len(node.Args) == 0 {
				assign(node.Assigns)
			} else if !hasProcessSubstitution(node) {
				if words, err := expand.Fields(config, node.Args...); err == nil && len(words) > 0 {
					calls = append(calls, words)
				}
			}
			return false
		}
		return true
	}
	syntax.Walk(file, visit)
	return calls
}

func hasProcessSubstitution(node syntax.Node) (found bool) {
	syntax.Walk(node, func(node syntax.Node) bool {
		_, is := node.(*syntax.ProcSubst)
		found = found || is
		return !found
	})
	return found
}

// goBuild is one go build command.
type goBuild struct {
	Binary
	// output is the program's path, relative to the same directory as Dir.
	output string
}

// builds returns the go build commands that a script runs in dir, itself or through Make.
func (in *inference) builds(script, dir string, env map[string]string, followMake bool) (builds []goBuild) {
	var outer []string // the directories to go back to
	for _, words := range in.calls(script, env) {
		for len(words) > 1 && (words[0] == "env" || strings.Contains(words[0], "=")) {
			words = words[1:]
		}
		switch program := path.Base(words[0]); {
		case program == "(":
			outer = append(outer, dir)
		case program == ")" && len(outer) > 0:
			dir, outer = outer[len(outer)-1], outer[:len(outer)-1]
		case program == "cd" && len(words) == 2:
			dir = join(dir, words[1])
		case (program == "go" || program == makefile.Unknown) && len(words) > 1 && words[1] == "build":
			builds = append(builds, parseGoBuild(words[2:], dir))
		case program == "make" && followMake:
			for _, target := range words[1:] {
				builds = append(builds, in.buildsOfTarget(target, dir, env)...)
			}
		}
	}
	return builds
}

func (in *inference) buildsOfTarget(target, dir string, env map[string]string) (builds []goBuild) {
	for _, command := range in.make.Commands(target) {
		builds = append(builds, in.builds(command, dir, env, false)...)
	}
	return builds
}

var flagsWithValue = []string{
	"C", "asmflags", "buildmode", "compiler", "covermode", "coverpkg", "gccgoflags", "gcflags", "installsuffix",
	"ldflags", "mod", "modfile", "o", "overlay", "p", "pgo", "pkgdir", "tags", "toolexec",
}

func parseGoBuild(args []string, dir string) goBuild {
	b := goBuild{Binary: Binary{Dir: dir}}
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			if args[i] != makefile.Unknown {
				b.Main = append(b.Main, args[i])
			}
			continue
		}
		flag, value, inline := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !inline && slices.Contains(flagsWithValue, flag) && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch flag {
		case "o":
			b.output = value
		case "C":
			b.Dir = join(b.Dir, value)
		case "ldflags":
			b.Stamps = stamps(value)
		case "tags":
			b.Tags = slices.DeleteFunc(strings.Fields(strings.ReplaceAll(value, ",", " ")), func(tag string) bool { return strings.Contains(tag, makefile.Unknown) })
		}
	}
	if len(b.Main) == 0 {
		b.Main = []string{"."}
	}
	if b.output == "" || strings.HasSuffix(b.output, "/") {
		b.output += strings.TrimSuffix(path.Base(join(b.Dir, b.Main[0])), ".go")
	}
	b.output = join(b.Dir, b.output)
	return b
}

var stampFlag = regexp.MustCompile(`(?:^|\s)-X[\s=]+(?:'([^']*)'|"([^"]*)"|(\S+))`)

// stamps picks the -X flags out of linker flags. The others do not change what a program does.
func stamps(ldflags string) (found []string) {
	for _, m := range stampFlag.FindAllStringSubmatch(ldflags, -1) {
		found = append(found, m[1]+m[2]+m[3])
	}
	return found
}

var koTemplate = regexp.MustCompile(`\{\{[^}]*\}\}`)

// koBinary reads the first build of .ko.yaml.
func (in *inference) koBinary() (b Binary) {
	var ko struct {
		DefaultLdflags []string `json:"defaultLdflags"`
		Builds         []struct {
			Dir     string   `json:"dir"`
			Main    string   `json:"main"`
			Ldflags []string `json:"ldflags"`
		} `json:"builds"`
	}
	document, err := manifest.ReadOne(in.project.Path(".ko.yaml"))
	if err != nil || document.Decode(finding.Build, &ko) != nil {
		return b
	}
	ldflags := ko.DefaultLdflags
	if len(ko.Builds) > 0 {
		first := ko.Builds[0]
		b.Dir, ldflags = first.Dir, append(ldflags, first.Ldflags...)
		if first.Main != "" {
			b.Main = []string{first.Main}
		}
	}
	b.Stamps = stamps(koTemplate.ReplaceAllString(strings.Join(ldflags, " "), makefile.Unknown))
	return b
}
