package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/doctor"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// unshared runs a shell script as root of new user, mount and network namespaces, where it may mount disks and has no network.
func (u *user) unshared(script string, args ...string) (printed string, code int) {
	u.t.Helper()
	return u.inNamespaces([]string{"--mount", "--net"}, script, args...)
}

func (u *user) inNamespaces(flags []string, script string, args ...string) (printed string, code int) {
	u.t.Helper()
	needPeer(u.t, "unshare")
	cmd := exec.Command("unshare", slices.Concat(flags, []string{"--map-root-user", "/bin/sh", "-ec", script, "sh"}, args)...)
	cmd.Dir, cmd.Env = u.dir, append(u.env[:len(u.env):len(u.env)], "PATH="+u.bin+":/usr/bin:/bin", "GOPROXY=off")
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	u := newUser(t, t.TempDir())
	var checks []doctor.Check
	must(t, json.Unmarshal([]byte(u.run(0, "doctor --format json").prints("is ready").stdout), &checks))
	for _, c := range checks {
		if c.Status != doctor.OK && c.Name != "disk" {
			t.Errorf("%+v", c)
		}
	}
	for _, c := range []struct {
		harm string
		code int
		want []string
	}{
		{"echo 0 >/proc/sys/user/max_user_namespaces", 0, []string{"limited  namespaces", "fix: sudo sysctl user.max_user_namespaces=15000"}},
		{"mount -t tmpfs -o size=1m tmpfs $SLIPWAY_CACHE", 3, []string{"broken   disk           only 1 MB free", "slipway cache prune"}},
		{"mount -t tmpfs -o noexec tmpfs $SLIPWAY_CACHE", 3, []string{"broken   cache", "noexec"}},
		{"mount -t tmpfs -o ro tmpfs $SLIPWAY_CACHE", 3, []string{"broken   cache", "read-only file system"}},
		{"rm $1/go; PATH=$1", 3, []string{"broken   go             the go command is not on the PATH", "https://go.dev/dl"}},
	} {
		printed, code := u.unshared(c.harm+"; slipway doctor", u.bin)
		if wantIn(t, printed, c.want...); code != c.code {
			t.Errorf("after %s, exit code %d, want %d", c.harm, code, c.code)
		}
	}
}

func TestCachePrune(t *testing.T) {
	t.Parallel()
	u, current := newUser(t, t.TempDir()), "kube/"+filepath.Base(filepath.Dir(testenv.Kube(t)))+"/slipway-kube"
	cache := testenv.Files(t, "-- notes.txt --\n-- clusters/dev/etcd --\n-- images/oci-layout --\n-- run/sandbox-1.slipway-run/log --\n")
	cache.Write("generate/"+strings.Repeat("0", 64), "")
	cache.Write(current, "program")
	cache.Write("kube/"+kubebin.Version+"-amd64-000000000000/slipway-kube", strings.Repeat("x", 2e6))
	u.env = append(u.env, "SLIPWAY_CACHE="+cache.Path)
	left := func(want ...string) {
		t.Helper()
		files := filesIn(t, cache.Path)
		for _, name := range want {
			if _, ok := files[name]; !ok || len(files) != len(want) {
				t.Fatalf("want %v, and there are %d files, with %s: %v", want, len(files), name, ok)
			}
		}
	}
	inUse := func(dir, command, says string) {
		lock, err := workdir.Lock(t.Context(), filepath.Join(cache.Path, dir), nil)
		must(t, err)
		defer lock.Close()
		u.run(3, command).says(says)
	}

	u.run(0, "cache").prints("kube           2 MB").says("2 MB in " + cache.Path)
	inUse("run/sandbox-1.slipway-run", "cache prune", "is using the cache")
	u.run(0, "cache prune --dry-run").says("would free 2 MB")
	u.run(0, "cache prune --format json").prints(`"bytes": 2000000`)
	inUse("clusters/dev", "cache prune --all", "a cluster is using the cache")
	left("notes.txt", "clusters/dev/etcd", "images/oci-layout", current)
	u.run(0, "cache prune --all")
	left("notes.txt", "clusters/dev/etcd")
}

func TestADamagedCacheChangesNoResult(t *testing.T) {
	t.Parallel()
	project := customOperator(t)
	u := newUser(t, project.Path)
	u.run(0, "generate --check")
	kept, _ := filepath.Glob(filepath.Join(u.cache, "generate", "*"))
	damaged := 0
	for _, file := range kept {
		data, err := os.ReadFile(file)
		must(t, err)
		damaged += strings.Count(string(data), "is how many pods")
		must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(data), "is how many pods", "is how many gods")), 0))
	}
	if damaged == 0 {
		t.Fatal("the cache holds no CRD")
	}
	u.run(0, "generate --check")
}

func TestWithWarmCachesNoNetworkIsNeeded(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	u := newUser(t, testenv.Example(t).Path)
	const work = "slipway generate bundle --version 0.0.1 --image example.com/op:1; slipway image build --image example.com/op:1;" +
		"slipway bundle build --image example.com/bundle:1; slipway catalog add example.com/bundle:1; slipway catalog build catalog --image example.com/catalog:1;" +
		"slipway fn eval config/samples --image set-labels -- team=a; slipway test -count=1; slipway rehearse --install-mode AllNamespaces"
	u.run(0, "generate --check") // for the modules
	u.give("ip")
	if printed, code := u.unshared("ip link set lo up; " + work); code != 0 {
		t.Errorf("exit code %d\n%s", code, printed)
	}
}
