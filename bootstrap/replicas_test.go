package bootstrap_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// The first release, and a second that migrates, adds, changes and drops something.
var (
	first  = append(manyCRDs(3), namespace, crd("Cache", "v1alpha1:size"), cache("v1alpha1", "default", "size: 1"), settings("old", ""))
	second = append(manyCRDs(4), namespace, crd("Cache", "v1:size"), cache("v1", "default", "size: 2"), settings("new", ""))
)

func release(version string) bootstrap.Options {
	return bootstrap.Options{Version: version, Inventory: "all", Migrate: true}
}

func (f *fixture) wantSecondRelease() {
	f.t.Helper()
	f.writes.Store(0)
	if f.apply(release("2.0.0"), strings.Repeat("unchanged ", len(second)), second...); f.writes.Load() != 0 {
		f.t.Error("there was still something to write")
	}
	f.want("[v1]", crd("Cache"), "status", "storedVersions")
	f.want("7", cache("v1", "users", ""), "spec", "size")
	f.want("absent", settings("old", ""))
}

func TestTenReplicasAtOnce(t *testing.T) {
	f := start(t)
	together := func(version string, set []string) {
		var replicas errgroup.Group
		for range 10 {
			replicas.Go(func() error {
				_, err := f.try(release(version), set...)
				return err
			})
		}
		must(t, replicas.Wait())
	}
	together("1.0.0", first)
	f.apply(none, "created", cache("v1alpha1", "users", "size: 7"))
	together("2.0.0", second)
	f.wantSecondRelease()
}

func TestTenReplicasInstallCRDs(t *testing.T) {
	f := start(t)
	var replicas errgroup.Group
	for range 10 {
		replicas.Go(func() error { return bootstrap.CRDs(t.Context(), f.config, f.files(manyCRDs(5)...), ".") })
	}
	must(t, replicas.Wait())
	f.apply(none, strings.Repeat("unchanged ", 5), manyCRDs(5)...)
}

const victimVariable = "BOOTSTRAP_TEST_VICTIM"

// victim applies the second release, and is killed as soon as so many writes have been stored.
func victim(dir string) int {
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	if err != nil {
		return 1
	}
	var writes atomic.Int64
	limit, _ := strconv.ParseInt(os.Args[3], 10, 64)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && err == nil && response.StatusCode < 300 && writes.Add(1) == limit {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
			return response, err
		})
	})
	options := release("2.0.0")
	options.Namespace = os.Args[2]
	if _, err := bootstrap.Apply(context.Background(), config, os.DirFS(dir), options); err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

func TestTheNextStartCompletesAKilledOne(t *testing.T) {
	// Among the CRDs, the objects, the migration and the pruning.
	for _, writes := range []int{3, 8, 10, 12, 14} {
		t.Run(fmt.Sprint("after ", writes, " writes"), func(t *testing.T) {
			f := start(t)
			f.apply(release("1.0.0"), strings.Repeat("created ", len(first)), first...)
			f.apply(none, "created", cache("v1alpha1", "users", "size: 7"))

			dir := testenv.Files(t, "-- all.yaml --\n"+f.expand(strings.Join(second, "\n---\n")))
			cmd := exec.Command(os.Args[0], shared.box.Kubeconfig(), f.name, strconv.Itoa(writes))
			cmd.Env = append(os.Environ(), victimVariable+"="+dir.Path)
			if output, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != -1 {
				t.Fatalf("it was not killed: %v\n%s", err, output)
			}
			_, err := f.try(release("2.0.0"), second...)
			must(t, err)
			f.wantSecondRelease()
		})
	}
}
