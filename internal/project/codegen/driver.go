package codegen

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const driverVariable = "SLIPWAY_PACKAGES_DRIVER"

// canDrive is set in a program that calls Main.
var canDrive bool

// Main lists packages for go/packages, if this process was started as its driver.
//
// controller-tools asks which files get compiled, and to answer that the go command hashes
// every file of every dependency. Without cgo they are simply the Go files.
func Main() (code int, ok bool) {
	if canDrive = true; os.Getenv(driverVariable) == "" {
		return 0, false
	}
	debug.SetGCPercent(-1)
	var request packages.DriverRequest
	if json.NewDecoder(os.Stdin).Decode(&request) != nil {
		return 1, true
	}
	last := newListing(request, os.Args[1:])
	answer, ok := last.recall()
	if !ok {
		response := list(request, os.Args[1:])
		answer, _ = json.Marshal(response) // strings always encode
		last.remember(response, answer)
	}
	if _, err := os.Stdout.Write(answer); err != nil {
		return 1, true
	}
	return 0, true
}

// response is a packages.DriverResponse with only what controller-tools reads: the rest would double the JSON.
type response struct {
	NotHandled     bool
	Compiler, Arch string
	Roots          []string
	Packages       []listed
}

type listed struct {
	ID, Name, PkgPath string
	Errors            []packages.Error  `json:",omitempty"`
	CompiledGoFiles   []string          `json:",omitempty"`
	Imports           map[string]string `json:",omitempty"`
}

func list(request packages.DriverRequest, patterns []string) response {
	roots, err := packages.Load(&packages.Config{
		Mode:       packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps,
		BuildFlags: request.BuildFlags, Env: slices.Concat([]string{"GOGC=800"}, request.Env, []string{"GOPACKAGESDRIVER=off"}),
	}, patterns...)
	// On a failure the caller asks the go command itself, and so gets its message.
	r := response{NotHandled: err != nil, Compiler: "gc", Arch: runtime.GOARCH}
	for _, root := range roots {
		r.Roots = append(r.Roots, root.ID)
	}
	for pkg := range packages.Postorder(roots) {
		l := listed{ID: pkg.ID, Name: pkg.Name, PkgPath: pkg.PkgPath, Errors: pkg.Errors, Imports: map[string]string{}}
		if pkg.PkgPath != "unsafe" {
			l.CompiledGoFiles = slices.DeleteFunc(pkg.GoFiles, func(file string) bool { return isBulk(pkg.PkgPath, file) && !slices.Contains(roots, pkg) })
		}
		for path, imported := range pkg.Imports {
			l.Imports[path] = imported.ID
		}
		r.Packages = append(r.Packages, l)
	}
	return r
}

// isBulk reports whether a file of Kubernetes' APIs is one of the two that are most of the text to parse, and declare no type and no marker.
func isBulk(pkg, file string) bool {
	name := filepath.Base(file)
	return (name == "generated.pb.go" || name == "types_swagger_doc_generated.go") && (strings.HasPrefix(pkg, "k8s.io/api/") || strings.HasPrefix(pkg, "k8s.io/apimachinery/"))
}

func withDriver(env []string) []string {
	if self, err := os.Executable(); err == nil && canDrive {
		return append(env, "GOPACKAGESDRIVER="+self, driverVariable+"=1")
	}
	return env
}
