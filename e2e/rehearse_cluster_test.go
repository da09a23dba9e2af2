package e2e

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// givenCluster is a cluster with OLM that a test hands to rehearse, and a registry for it.
type givenCluster struct {
	kubeconfig, registry string
	// env holds the cache in which a named sandbox keeps its registry's login.
	env []string
}

func realCluster(t testing.TB) givenCluster {
	c := givenCluster{kubeconfig: os.Getenv("SLIPWAY_TEST_KUBECONFIG"), registry: os.Getenv("SLIPWAY_TEST_REGISTRY")}
	if c.kubeconfig == "" || c.registry == "" {
		t.Skip("needs a real cluster with OLM: set SLIPWAY_TEST_KUBECONFIG and SLIPWAY_TEST_REGISTRY")
	}
	return c
}

func namedSandbox(t testing.TB) (givenCluster, *user) {
	u := newUser(t, t.TempDir())
	u.run(0, "cluster up")
	kubeconfig := filepath.Join(u.cache, "clusters", sandbox.DefaultName, "kubeconfig")
	return givenCluster{kubeconfig, registryOf(u) + "/team", []string{"SLIPWAY_CACHE=" + u.cache}}, u
}

// example returns a copy of the example that can share the cluster with others: it has an API group
// of its own, and names its app in the cluster's registry, so that no node asks another for it.
func (c givenCluster) example(t testing.TB) (project testenv.Dir, domain string) {
	project, domain = testenv.Example(t), strings.ToLower(rand.Text()[:8])+".test"
	rename := strings.NewReplacer("linuxera.org", domain, "example.com/reverse-words", c.registry+"/reverse-words-app")
	must(t, os.Rename(filepath.Join(project.Path, crdYAML), filepath.Join(project.Path, rename.Replace(crdYAML))))
	must(t, fs.WalkDir(os.DirFS(project.Path), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			project.Write(name, rename.Replace(project.Read(name)))
		}
		return err
	}))
	project.Commit("v1.0.0")
	return project, domain
}

func (c givenCluster) prepare(t testing.TB, project testenv.Dir, args ...string) *invocation {
	i := prepare(t, project.Path, append([]string{"--kubeconfig", c.kubeconfig, "--registry", c.registry}, args...)...)
	i.Env = append(i.Env, c.env...)
	return i
}

func (c givenCluster) rehearse(t testing.TB, project testenv.Dir, args ...string) result {
	i := c.prepare(t, project, args...)
	_ = i.Run()
	return i.result()
}

// objects lists those outside any namespace whose name, labels or annotations have one of the words.
func (c givenCluster) objects(t testing.TB, words ...string) (found []string) {
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	must(t, err)
	for _, name := range []string{
		"namespaces.v1.", "customresourcedefinitions.v1.apiextensions.k8s.io", "operators.v1.operators.coreos.com",
		"clusterroles.v1.rbac.authorization.k8s.io", "clusterrolebindings.v1.rbac.authorization.k8s.io",
	} {
		resource, _ := schema.ParseResourceArg(name)
		list, err := metadata.NewForConfigOrDie(config).Resource(*resource).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		for _, o := range list.Items {
			if o.ManagedFields = nil; slices.ContainsFunc(words, func(word string) bool { return strings.Contains(o.String(), word) }) {
				found = append(found, resource.Resource+"/"+o.Name)
			}
		}
	}
	return found
}

// wantTidy checks that a rehearsal's namespaces, and all that belonged to them or to its API group, have gone.
func (c givenCluster) wantTidy(r result, domain string) {
	r.t.Helper()
	if last := r.Stages[len(r.Stages)-1]; last.Name != "cleanup" || last.Status != report.Passed || len(r.Samples) == 0 {
		r.t.Fatalf("want samples, and a cleanup that passed\n%s", r.text)
	}
	if left := c.objects(r.t, domain, strings.TrimSuffix(r.Samples[0].Namespace, "-watched")); len(left) > 0 {
		r.t.Errorf("left on the cluster: %v", left)
	}
}

func (c givenCluster) testPass(t *testing.T, args ...string) result {
	project, domain := c.example(t)
	project.Replace(mainGo, "The manager stopped", "The manager has stopped")
	r := c.rehearse(t, project, args...)
	r.wantClean()
	c.wantTidy(r, domain)
	if r.SameSource || r.Cluster == "" || r.Isolation != "" || !slices.ContainsFunc(r.Skipped, func(c report.Check) bool { return c.Check == "rbac" }) {
		t.Errorf("want an upgrade on the given cluster, and what needs the audit stream skipped\n%s", r.text)
	}
	for _, s := range r.Samples {
		if s.Outcome != report.Reconciled || !strings.HasPrefix(s.Namespace, "slipway-") {
			t.Errorf("sample = %+v", s)
		}
	}
	return r
}

func (c givenCluster) testFailures(t *testing.T) {
	t.Run("selector", func(t *testing.T) {
		t.Parallel()
		project, domain := c.example(t)
		project.Replace(managerYAML, selectorLabel, "    matchLabels:\n")
		r := c.rehearse(t, project, "--install-mode", "OwnNamespace")
		r.wantFault(finding.Selector, "Deployment reverse-words-controller-manager")
		c.wantTidy(r, domain)
	})
	t.Run("rbac", func(t *testing.T) {
		t.Parallel()
		project, domain := c.example(t)
		denyCreatingServices(project)
		r := c.rehearse(t, project, "--install-mode", "OwnNamespace")
		r.wantFault(finding.RBAC, role+":", "may not create services")
		c.wantTidy(r, domain)
	})
	t.Run("interrupt", func(t *testing.T) {
		t.Parallel()
		project, domain := c.example(t)
		i := c.prepare(t, project, "--install-mode", "SingleNamespace")
		i.startUntil("✓ Creating the samples")
		must(t, i.Process.Signal(os.Interrupt))
		_ = i.Wait()
		r := i.result()
		if r.want(report.Incomplete); r.Reason != "interrupted" {
			t.Errorf("reason = %q", r.Reason)
		}
		c.wantTidy(r, domain)
	})
}

func TestRehearseOnARealCluster(t *testing.T) {
	c := realCluster(t)
	t.Run("pass", func(t *testing.T) {
		t.Parallel()
		if r := c.testPass(t); len(r.Simulated) > 0 {
			t.Errorf("simulated %v", r.Simulated)
		}
	})
	c.testFailures(t)
}

// A named sandbox is treated as any other cluster: its audit stream is not read.
func TestRehearseOnANamedSandbox(t *testing.T) {
	t.Parallel()
	c, u := namedSandbox(t)
	c.testPass(t, "--install-mode", "SingleNamespace")

	project, domain := c.example(t)
	u.dir = project.Path
	u.run(0, "kubectl apply -k config/crd")
	before := c.objects(t, "")
	r := c.rehearse(t, project)
	r.want(report.Incomplete)
	r.wantFinding(finding.Warning, finding.Cluster, "already has CustomResourceDefinition reversewordsapps.apps."+domain)
	if after := c.objects(t, ""); !slices.Equal(before, after) {
		t.Errorf("a refused rehearsal changed the cluster from %v to %v", before, after)
	}
}

func TestFailuresOnANamedSandbox(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c, _ := namedSandbox(t)
	c.testFailures(t)
}
