package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// until repeats a command until it prints a text.
func (o *tenant) until(args, text string) {
	o.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(300 * time.Millisecond) {
		shown, _ := o.u.command(o.fill(args)).CombinedOutput()
		if strings.Contains(string(shown), o.fill(text)) {
			return
		} else if time.Now().After(deadline) {
			o.t.Fatalf("%s never printed %q:\n%s", args, text, shown)
		}
	}
}

// trial runs `run bundle` or `run bundle-upgrade` on a directory.
func (o *tenant) trial(code int, command, dir string) output {
	o.t.Helper()
	return o.run(code, "run "+command+" '"+dir+"' -n NAME --timeout 10m --registry "+o.registry+"/trials")
}

func TestRunBundle(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*tenant){
		"image, upgrade in another channel, cleanup": func(o *tenant) {
			first := o.registry + "/" + o.name + "-bundle:1"
			o.run(0, "bundle build '"+o.bundle("1.0.0")+"' --push --image "+first)
			o.run(1, "run bundle-upgrade -n NAME "+first).says("no Subscription")
			o.run(1, "run bundle -n NAME --install-mode AllNamespaces "+first).says("supports only OwnNamespace")
			o.run(0, "run bundle -n NAME --timeout 10m --security-context-config restricted --image-pull-policy Always "+first).prints("v1.0.0 is installed").says("no effect")
			o.run(0, "run bundle -n NAME "+first).prints("v1.0.0 is installed")
			o.apply("{apiVersion: NAME.example.com/v1, kind: Thing, metadata: {name: kept}}")

			second := o.bundle("2.0.0", "channels.v1: stable", "channels.v1: candidate,fast")
			o.trial(1, "bundle", second).says("bundle-upgrade")
			o.trial(1, "bundle-upgrade", o.bundle("0.9.0")).says("is older than")
			o.trial(1, "bundle-upgrade", o.bundle("1.0.0", "Things", "Changed")).says("is installed already")
			o.trial(0, "bundle-upgrade", second).prints("v2.0.0 is installed").says("moves to candidate")
			if got := o.run(0, "kubectl -n NAME get csv,catalogsource,things.NAME.example.com -o name").stdout; strings.Count(got, "\n") != 3 {
				o.t.Errorf("want one CSV, one catalog and the object:\n%s", got)
			}
			o.run(0, "cleanup NAME -n NAME --yes").prints("things." + o.name + ".example.com deleted")
			if left := o.run(0, "kubectl -n NAME get subscription,csv,catalogsource,operatorgroup -l '!olm.copiedFrom' -o name").stdout; left != "" {
				o.t.Errorf("left:\n%s", left)
			}
			o.run(0, "cleanup NAME -n NAME").says("has nothing of package")
		},
		"crash, with its log": func(o *tenant) {
			o.trial(1, "bundle", o.bundle("1.0.0", crashes...)).says("keeps exiting with code 1", "/absent", "--delete-all=false")
			o.run(0, "cleanup NAME -n NAME --delete-all=false")
			o.run(0, "kubectl get crd things.NAME.example.com")
			o.trial(0, "bundle", o.bundle("1.0.0"))
		},
	}
	if testenv.IsLong() {
		maps.Copy(cases, longRunCases)
	}
	s := newSite(t)
	t.Run("OLM is there already", func(t *testing.T) {
		o := s.newTenant(t)
		o.run(0, "olm status").prints("catalog-operator", "packages.operators.coreos.com")
		if o.run(0, "olm install").prints("nothing to install"); !s.isReal {
			o.run(0, "olm uninstall").prints("built into the sandbox", "Nothing was removed")
		}
	})
	s.each(t, cases)
}

var longRunCases = map[string]func(*tenant){
	"more than a ConfigMap holds": func(o *tenant) {
		var edits []string
		for _, name := range []string{"a", "b", "c"} {
			noise := make([]byte, 50<<10)
			_, _ = rand.Read(noise)
			edits = append(edits, withFile("manifests/"+name+".yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+"}, data: {x: x"+hex.EncodeToString(noise)+strings.Repeat("0", 600<<10)+"}}")...)
		}
		o.trial(0, "bundle", o.bundle("1.0.0", edits...))
	},
	"dependency from an index": func(o *tenant) {
		dir := o.bundle("1.0.0", needsPackage...)
		o.trial(1, "bundle", dir).says("needs an operator with package: " + o.name + "-lib")
		o.add("1.0.0", library...)
		files, err := o.content.Files(catalog.YAML)
		must(o.t, err)
		index := testenv.Files(o.t, "")
		for name, data := range files {
			index.Write(name, string(data))
		}
		o.trial(0, "bundle --index-image '"+index.Path+"'", dir)
		o.run(0, "cleanup NAME -n NAME").says("stays, since Subscription")
		o.run(0, "cleanup NAME-lib -n NAME").prints("operatorgroup")
	},
	"upgrade of a Manual Subscription to a catalog": func(o *tenant) {
		o.release("1.0.0")
		o.run(0, "olm subscribe NAME -n NAME --approval manual")
		o.run(0, "olm approve NAME -n NAME")
		o.trial(1, "bundle-upgrade", o.bundle("2.0.0", needsPackage...)).says("needs package " + o.name + "-lib")
		o.trial(0, "bundle-upgrade", o.bundle("2.0.0", "  displayName:", "  replaces: NAME.v0.1.0\n  displayName:")).says("approved InstallPlan", "declares no edge")
		o.trial(1, "bundle-upgrade", o.bundle("3.0.0", newSelector...)).says("changes the selector")
		o.run(0, "cleanup NAME -n NAME").prints("v2.0.0 deleted", "v3.0.0 deleted")
		o.run(0, "kubectl -n NAME get catalogsource main")
	},
}
