package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image/runtimebin"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// part is a directory of the cache.
type part struct {
	name, content string
	// made returns the paths of what slipway made in the directory. SLIPWAY_CACHE may name a directory
	// in which the user has an assets/ or a run/ too, so nothing else is counted or deleted.
	made func(dir string) []string
	// dear reports whether an entry is slow or impossible to make again. If it is nil, none is.
	dear func(entry string) bool
}

func always(string) bool { return true }

const clusters = "clusters"

// The hashes in the names of the cache's files.
const (
	shortHash = `[0-9a-f]{12}`
	fullHash  = `[0-9a-f]{64}`
)

var parts = []part{
	{"kube", "the control plane, for each version of Kubernetes", matching(`v1\.[^/]+-\w+-` + shortHash), kubebin.IsCurrent},
	{"runtime", "the program in catalog and function images", matching(`linux-[\w-]+-` + shortHash), runtimebin.IsCurrent},
	{"images", "the images that you built or loaded", storeFiles, always},
	{"bases", "images that were pulled", storeFiles, always},
	{"jk", "libraries of scripts", matching(`(names/)?` + fullHash + `(\.sum|\.partial)?`), always},
	{"replays", "the trials that deep rehearsals have saved", matching(`[a-z-]+-` + shortHash + `\.json`), always},
	{"campaigns", "how far interrupted deep rehearsals had got", matching(`[0-9a-f]{16}\.json`), nil},
	{"generate", "the generators' last results", matching(fullHash), nil},
	{"assets", "links for envtest", matching(shortHash + `/(etcd|kube-apiserver|kubectl)`), nil},
	{"run", "the files of running commands, and of killed ones", runDirs, nil},
	{clusters, "named clusters", clusterDirs, always},
}

// matching finds the entries of a directory, and of those directly below it, whose whole relative path matches.
func matching(pattern string) func(dir string) []string {
	own := regexp.MustCompile(`^` + pattern + `$`)
	return func(dir string) (paths []string) {
		for _, depth := range []string{"*", "*/*"} {
			names, _ := fs.Glob(os.DirFS(dir), depth) // both patterns are valid
			for _, name := range names {
				if own.MatchString(name) {
					paths = append(paths, filepath.Join(dir, name))
				}
			}
		}
		return paths
	}
}

func storeFiles(dir string) []string { return store.Store{Dir: dir}.Files() }

// unmarkedRun matches the directory of a run by the first release of slipway: what it was for, and a random number.
var unmarkedRun = regexp.MustCompile(
	`^(build|deploy|dev|doctor|export|function|image|load|rehearse|release|run|sandbox|scaffold|test|validate)-\d{6,10}$`)

func runDirs(dir string) (paths []string) {
	for _, path := range entries(dir) {
		info, err := os.Lstat(path)
		if err != nil {
			continue // its run has just ended
		}
		// Such a name could be the user's by chance, so the directory must be private too, as a run's is.
		isUnmarkedRun := unmarkedRun.MatchString(info.Name()) && info.IsDir() && info.Mode().Perm() == 0o700
		if workdir.IsRun(info.Name()) || isUnmarkedRun {
			paths = append(paths, path)
		}
	}
	return paths
}

func clusterDirs(string) (paths []string) {
	all, _ := sandbox.List() // `slipway cluster list` reports a damaged one
	for _, named := range all {
		paths = append(paths, named.Dir)
	}
	return paths
}
