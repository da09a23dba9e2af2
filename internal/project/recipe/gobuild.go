package recipe

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// goBuild is one go build command.
type goBuild struct {
	Binary
	// output is the program's path, relative to the same directory as Dir.
	output string
	// trimsPaths is set by -trimpath.
	trimsPaths bool
}

// builds returns the go build commands that a script runs in dir, itself or through Make.
func (in *inference) builds(script, dir string, env map[string]string, followMake bool) (builds []goBuild) {
	var outer []string // the directories to go back to
	for _, call := range in.release.calls(script, env, nil) {
		words, settings := call.words, maps.Collect(maps.All(env))
		maps.Copy(settings, call.exported)
		for len(words) > 1 && (words[0] == "env" || strings.Contains(words[0], "=")) {
			name, value, _ := strings.Cut(words[0], "=")
			settings[name] = value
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
			b := parseGoBuild(append(strings.Fields(settings["GOFLAGS"]), words[2:]...), dir)
			if settings["CGO_ENABLED"] == "1" {
				b.Unfollowed = Unfollowed{Step: "compiles with cgo", At: finding.Position{File: in.dockerfile}}
			}
			builds = append(builds, b)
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

// isTidy reports whether a command brings go.mod and go.sum up to date.
func isTidy(words []string) bool {
	return len(words) > 2 && words[0] == "go" && words[1] == "mod" && words[2] == "tidy"
}

// mayGenerate reports whether a command is of the kind that writes source for the compiler.
func mayGenerate(words []string) bool {
	program := path.Base(words[0])
	isGenerator := slices.Contains([]string{"npm", "yarn", "pnpm", "protoc", "buf", "go-bindata", "controller-gen", "curl", "wget"}, program)
	return isGenerator || strings.HasSuffix(program, ".sh") || slices.Contains(words, "generate")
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
		case "trimpath":
			b.trimsPaths = value != "false"
		case "mod":
			b.Tidy = value == "mod"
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
