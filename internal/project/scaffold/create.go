package scaffold

import (
	"errors"
	"go/format"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
)

const (
	manifestsFile = "config/manifests/kustomization.yaml"
	e2eFile       = "test/e2e/e2e_test.go"
	accountFile   = "operator_account_test.go"
	sampleTODO    = "  # TODO(user): Add fields here\n"
)

// scopeSteps is what `edit --namespaced` leaves to the user, by its value.
var scopeSteps = map[string]string{
	"true": "add namespace=NAMESPACE (that of config/default) to each RBAC marker, take WATCH_NAMESPACE from metadata.namespace in config/manager/manager.yaml, " +
		"and leave only OwnNamespace supported in config/manifests/bases",
	"false": "take namespace= out of each RBAC marker, and let the manager run with WATCH_NAMESPACE empty",
}

// complete adds slipway's part to what kubebuilder has written.
func (d *draft) complete(r Request) ([]finding.Finding, error) {
	switch r.Command {
	case "init":
		return nil, d.completeInit(r)
	case "create api":
		return nil, errors.Join(d.completeNewFiles(), d.listSamples())
	case "create webhook":
		if r.Flags["conversion"] == "true" {
			return d.requireAllNamespaces()
		}
	case "edit":
		if steps := scopeSteps[r.Flags["namespaced"]]; steps != "" {
			return []finding.Finding{finding.New(finding.Warning, finding.Scaffold, "the role bindings have changed, and the operator will not work until the rest follows").WithFix("%s", steps)}, nil
		}
	}
	return nil, nil
}

func (d *draft) completeNewFiles() error {
	changes, err := d.changes()
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		_, existed := d.before[name]
		switch content := string(changes[name]); {
		case strings.HasPrefix(name, "config/samples/") && strings.HasSuffix(content, sampleTODO): // with no field, spec would be null
			err = errors.Join(err, d.write(name, []byte(content+"  foo: example\n")))
		case !existed && path.Base(name) == "suite_test.go":
			err = errors.Join(err, d.addAccount(name))
		}
	}
	for name, content := range changes {
		if client := "Client: k8sClient,"; strings.HasSuffix(name, "_controller_test.go") && d.read(path.Join(path.Dir(name), accountFile)) != "" && strings.Contains(string(content), client) {
			err = errors.Join(err, d.replace(name, client, "Client: operatorClient(),"))
		}
	}
	return err
}

var packageClause = regexp.MustCompile(`(?m)^package (\w+)`)

// addAccount gives a new test suite a client with the operator's own permissions.
func (d *draft) addAccount(suite string) error {
	text, dir := d.read(suite), path.Dir(suite)
	clause := packageClause.FindStringSubmatchIndex(text)
	if clause == nil || d.read("slipway.yaml") == "" || !strings.Contains(text, "AddToScheme") {
		return nil
	}
	files, err := render("account.txtar", values{Header: text[:clause[0]], Package: text[clause[2]:clause[3]], Root: strings.Repeat("../", strings.Count(dir, "/")+1)})
	if err != nil {
		return err
	}
	source, err := format.Source(files[0].Data)
	return errors.Join(err, d.write(path.Join(dir, accountFile), source))
}

// listSamples puts the samples in the bundle once there are any: kustomize refuses an empty directory.
func (d *draft) listSamples() error {
	const samples = "config/samples/kustomization.yaml"
	if d.before[samples] != nil || d.read(samples) == "" || d.read(manifestsFile) == "" || strings.Contains(d.read(manifestsFile), "../samples") {
		return nil
	}
	return yaml.UpdateFile(yaml.Tee(yaml.LookupCreate(yaml.SequenceNode, "resources"), yaml.Append(yaml.NewStringRNode("../samples").YNode())), d.path(manifestsFile))
}

// requireAllNamespaces turns off the other install modes, as OLM demands of an operator with a conversion webhook.
func (d *draft) requireAllNamespaces() (notes []finding.Finding, err error) {
	// The directory is no part of the pattern, since its name may hold brackets.
	names, _ := fs.Glob(os.DirFS(d.dir), "config/manifests/bases/*.clusterserviceversion.yaml")
	for _, name := range names {
		base := d.path(name)
		csv, err := yaml.ReadFile(base)
		if err != nil {
			return nil, finding.Reject(finding.Syntax, finding.Position{File: base}, err.Error(), "correct the YAML")
		}
		changed := false
		for _, mode := range []string{"OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"} {
			wanted := strconv.FormatBool(mode == "AllNamespaces")
			if supported, _ := csv.Pipe(yaml.Lookup("spec", "installModes", "[type="+mode+"]", "supported")); supported != nil && supported.YNode().Value != wanted {
				supported.YNode().Value, changed = wanted, true
			}
		}
		if changed {
			notes = append(notes, finding.New(finding.Warning, finding.Scaffold, "the only install mode is now AllNamespaces: OLM allows no other with a conversion webhook").
				At(finding.Position{File: base}).WithEvidence("Users who have installed an earlier release in another mode cannot upgrade to the next one, so its rehearsal will fail.").
				WithFix("release it in a new channel, with `slipway release VERSION --channel NAME`, and tell those users to reinstall in AllNamespaces; with no such users, accept the rule install-mode in slipway.yaml"))
			if err := yaml.WriteFile(csv, base); err != nil {
				return nil, err
			}
		}
	}
	return notes, nil
}
