package e2e

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	staticlayer "github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// Other projects' servers as operands, in images that are made of this machine's packages.

// hostImage collects files of this machine, each at the path that it has here.
type hostImage struct {
	t       testing.TB
	layer   bytes.Buffer
	archive *tar.Writer
	has     map[string]bool
}

func newHostImage(t testing.TB, programs ...string) *hostImage {
	testenv.NeedPeer(t, append(programs, "ldd", "sh")...)
	i := &hostImage{t: t, has: map[string]bool{}}
	i.archive = tar.NewWriter(&i.layer)
	must(t, i.archive.WriteHeader(&tar.Header{Name: "tmp", Typeflag: tar.TypeDir, Mode: 0o1777}))
	i.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\ndatabase:x:999:999::/tmp:/bin/sh\n")
	i.write("/etc/group", "root:x:0:\ndatabase:x:999:\n")
	i.add("/bin/sh")
	i.add("/usr/lib/locale/C.utf8")
	for _, program := range programs {
		path, _ := exec.LookPath(program)
		i.add(path)
		must(t, i.archive.WriteHeader(&tar.Header{Name: "opt/bin/" + program, Typeflag: tar.TypeSymlink, Linkname: path}))
	}
	return i
}

func (i *hostImage) write(path, content string) {
	must(i.t, i.archive.WriteHeader(&tar.Header{Name: path, Mode: 0o755, Size: int64(len(content))}))
	_, err := i.archive.Write([]byte(content))
	must(i.t, err)
}

var neededLibrary = regexp.MustCompile(`(/\S+) \(0x`)

// add takes in a tree or a file, and the libraries of each program. A link becomes what it leads to.
func (i *hostImage) add(root string) {
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		content, err := os.ReadFile(path)
		if err != nil || i.has[path] { // such as a directory, which its files bring with them
			return nil
		}
		i.has[path] = true
		i.write(path, string(content))
		if bytes.HasPrefix(content, []byte("\x7fELF")) && !strings.Contains(filepath.Base(path), ".so.") {
			listing, _ := exec.Command("ldd", path).Output()
			for _, m := range neededLibrary.FindAllSubmatch(listing, -1) {
				i.add(filepath.Clean(string(m[1])))
			}
		}
		return nil
	})
}

func (i *hostImage) finish(entrypoint ...string) v1.Image {
	must(i.t, i.archive.Close())
	img, err := mutate.AppendLayers(empty.Image, staticlayer.NewLayer(i.layer.Bytes(), types.DockerUncompressedLayer))
	must(i.t, err)
	img, err = mutate.Config(img, v1.Config{Entrypoint: entrypoint, Env: []string{"PATH=/opt/bin:/bin", "LANG=C.UTF-8"}})
	must(i.t, err)
	return img
}

// postgresImage starts as root, as the official one does, and has its data in the directory $PGDATA.
func postgresImage(t testing.TB) v1.Image {
	i := newHostImage(t, "postgres", "initdb", "psql", "pg_isready", "pg_config", "setpriv", "mkdir", "chown", "chmod")
	for _, flag := range []string{"--sharedir", "--pkglibdir"} {
		dir, err := exec.Command("pg_config", flag).Output()
		must(t, err)
		i.add(strings.TrimSpace(string(dir)))
	}
	program, _ := exec.LookPath("postgres")
	i.add(filepath.Join(program, "../../share/zoneinfo/UTC"))
	i.write("/entrypoint", `#!/bin/sh
set -e
mkdir -p "$PGDATA" && chown database:database "$PGDATA" && chmod 00700 "$PGDATA"
drop="setpriv --reuid database --regid database --init-groups"
[ -e "$PGDATA/PG_VERSION" ] || $drop initdb --no-sync --no-locale
exec $drop postgres -k /tmp
`)
	return i.finish("/entrypoint")
}

func redisImage(t testing.TB) v1.Image {
	i := newHostImage(t, "redis-server", "redis-cli")
	return i.finish("/bin/sh", "-c", "exec redis-server --dir /data --appendonly yes")
}

// withDatabase has the guestbook's operator run an image in place of its server.
func withDatabase(t *testing.T, image, probe string) testenv.Dir {
	p := guestbook(t)
	p.Write("slipway.yaml", "install: {mode: AllNamespaces}\n")
	source := p.Read(operandsGo)
	source = regexp.MustCompile(`(?s)\t\t\tReadinessProbe:.*?\n\t\t}},\n`).ReplaceAllString(source,
		`ReadinessProbe: &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "`+probe+`"}}}},`+"\n}},\n")
	p.Write(operandsGo, source)
	p.Replace(operandsGo, "RunAsNonRoot:   new(true),", "")
	p.Replace(operandsGo, "server.Image = r.Image", `server.Image = "`+image+`"`)
	p.Replace(operandsGo, `server.Args = []string{"--title=" + book.Spec.Title}`, `server.Env = []corev1.EnvVar{{Name: "PGDATA", Value: "/data/one"}, {Name: "RELEASE", Value: "1"}}`)
	return p
}

// readsItsRow has a rehearsal run one command in the operand before the upgrade, and another after it.
func readsItsRow(p testenv.Dir, write, read string) {
	for when, command := range map[string]string{"before-upgrade": write, "after-upgrade": read} {
		p.Write(when+".sh", `slipway kubectl -n "$SLIPWAY_NAMESPACE" exec sample-0 -- `+command+"\n")
	}
	addConfig(p, "assertions:\n- {when: before-upgrade, command: [sh, before-upgrade.sh]}\n- {when: after-upgrade, command: [sh, after-upgrade.sh]}\n")
}

func TestDatabasesRunAsOperands(t *testing.T) {
	t.Parallel()
	const psql = "psql -h localhost -U database postgres -tAc "
	nextRelease := func(p testenv.Dir) { p.Replace(operandsGo, `Value: "1"`, `Value: "2"`) }
	passes := func(r result) {
		r.want("pass")
		if len(r.Simulated) > 0 {
			r.t.Errorf("simulated: %v", r.Simulated)
		}
	}
	for name, c := range map[string]struct {
		image              func(testing.TB) v1.Image
		probe, write, read string
		change             func(testenv.Dir)
		check              func(result)
	}{
		"PostgreSQL": {postgresImage, "pg_isready -h localhost", psql + `"create table t as select 'kept'"`, psql + `"select * from t" | grep kept`, nextRelease, passes},
		"PostgreSQL, in another directory": {
			postgresImage, "pg_isready -h localhost", psql + `"create table t as select 'kept'"`, psql + `"select * from t" | grep kept`,
			func(p testenv.Dir) { p.Replace(operandsGo, "/data/one", "/data/two") },
			func(r result) { wantIn(r.t, r.wantFault(finding.Assertion).Evidence, `relation "t" does not exist`) },
		},
		"PostgreSQL, with a directory that it refuses": {
			postgresImage, "pg_isready -h localhost", "", "",
			func(p testenv.Dir) { p.Replace(operandsGo, "/data/one", "/proc/data") },
			func(r result) { wantIn(r.t, r.wantFault(finding.Regression).Evidence, "cannot create directory") },
		},
		"Redis": {redisImage, "redis-cli ping", "redis-cli set row kept", "redis-cli get row | grep kept", nextRelease, passes},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Long(t)
			if _, err := userns.Find(); err != nil {
				t.Skip(err)
			}
			t.Parallel()
			image := newFaultyRegistry(t).host + "/library/database:1"
			must(t, crane.Push(c.image(t), image))
			p := withDatabase(t, image, c.probe)
			if c.write != "" {
				readsItsRow(p, c.write, c.read)
			}
			p.Commit()
			c.change(p)
			c.check(rehearsal(t, p.Path, "--from", "HEAD", "--online", "--allow-exec"))
		})
	}
}

func TestAnImageIsPulledOnceAndThenRunsOffline(t *testing.T) {
	t.Parallel()
	testenv.Kube(t)
	registry, u := newFaultyRegistry(t), newUser(t, t.TempDir())
	image := registry.host + "/library/echo:1"
	must(t, crane.Push(newHostImage(t).finish("/bin/sh", "-c", "read word; echo really $word"), image))
	var pulls atomic.Int32
	registry.each(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/echo/manifests/1") {
			pulls.Add(1)
		}
	})
	runs := func(pod string) {
		u.run(0, "kubectl run --restart Never --image "+image+" "+pod)
		u.run(0, "kubectl wait --for jsonpath={.status.phase}=Succeeded pod/"+pod)
		u.run(0, "kubectl logs "+pod).prints("really")
	}
	u.run(0, "cluster up --online --simulate-nothing")
	runs("first")
	runs("second")
	u.run(0, "kubectl run absent --image "+registry.host+"/library/absent:1")
	u.run(0, "kubectl wait --for jsonpath={.status.containerStatuses[0].state.waiting.reason}=ErrImagePull pod/absent")

	u.run(0, "cluster down")
	u.run(0, "cluster up")
	u.run(1, "cluster up --online").says("other settings for images")
	runs("offline")
	u.run(0, "kubectl wait --for condition=Ready pod/absent")
	attached := u.command("kubectl run attached --stdin --restart Never --image " + image)
	attached.Stdin = strings.NewReader("attached\n")
	output, _ := attached.CombinedOutput()
	wantIn(t, string(output), "really attached")
	if pulls.Load() != 1 {
		t.Errorf("the registry was asked %d times", pulls.Load())
	}
}

func TestAnsibleRunnerRunsAPlaybookInAPod(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	i := newHostImage(t, "ansible-runner", "ansible-playbook", "mkdir", "chmod", "rm", "sleep", "env")
	// Debian's packages name Debian's Python.
	libraries, _ := filepath.Glob("/usr/lib/python3*")
	providers, _ := filepath.Glob("/usr/lib/*/ossl-modules") // which OpenSSL loads as it runs
	for _, path := range slices.Concat(libraries, providers, []string{"/usr/bin/python3"}) {
		i.add(path)
	}
	i.write("/playbook.yaml", "- {hosts: localhost, connection: local, gather_facts: false, tasks: [{name: Write a file, copy: {content: hello, dest: /tmp/file}}]}\n")
	image := newFaultyRegistry(t).host + "/library/runner:1"
	must(t, crane.Push(i.finish("ansible-runner", "run", "/tmp/run", "--playbook", "/playbook.yaml"), image))

	u := newUser(t, t.TempDir())
	u.run(0, "cluster up --online --simulate-nothing")
	u.run(0, `kubectl run runner --restart Never --overrides '{"spec":{"securityContext":{"runAsUser":999}}}' --image `+image)
	u.run(0, "kubectl wait --timeout 3m --for jsonpath={.status.containerStatuses[0].state.terminated} pod/runner")
	u.run(0, "kubectl logs runner").prints("TASK [Write a file]", "changed=1", "failed=0")
}
