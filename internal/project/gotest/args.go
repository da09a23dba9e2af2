package gotest

import (
	"slices"
	"strings"
)

func needsCgo(arg string) bool {
	flag, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return arg != flag && (flag == "race" || flag == "msan" || flag == "asan")
}

// valueFlags are those of go test whose value could pass for a package.
var valueFlags = []string{
	"run", "skip", "bench", "fuzz", "list", "o", "outputdir", "coverpkg", "coverprofile", "cpuprofile", "memprofile", "blockprofile", "mutexprofile",
	"trace", "modfile", "overlay", "exec", "toolexec", "ldflags", "gcflags", "C", "ginkgo.focus", "ginkgo.skip", "ginkgo.label-filter",
}

func namesPackages(args []string) bool {
	for i, arg := range args {
		switch {
		case arg == "-args" || arg == "--":
			return false
		case strings.HasPrefix(arg, "-") || i > 0 && strings.HasPrefix(args[i-1], "-") && slices.Contains(valueFlags, strings.TrimLeft(args[i-1], "-")):
		case strings.HasPrefix(arg, ".") || strings.Contains(arg, "/") || strings.HasSuffix(arg, ".go"):
			return true
		}
	}
	return false
}
