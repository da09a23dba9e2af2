package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// The files in testdata/stored are as released versions wrote or read them. Add to them, and never edit one.
func TestWhatUsersStoredOpensWhole(t *testing.T) {
	t.Parallel()
	dir := testenv.Copy(t, "testdata/stored/1")
	u := newUser(t, dir.Path)
	decode := func(text string) (value any) {
		must(t, json.Unmarshal([]byte(text), &value))
		return value
	}

	merged := decode(u.run(1, "report merge --format json report.json").stdout)
	wantKept(t, "report.json", map[string]any{"runs": []any{decode(dir.Read("report.json"))}}, merged)
	wantKept(t, "matrix.json", decode(dir.Read("matrix.json")), decode(u.run(0, "report merge --format json matrix.json").stdout))

	must(t, os.CopyFS(filepath.Join(u.cache, "clusters", "dev"), os.DirFS(dir.Path)))
	wantKept(t, "sandbox.json", decode(`[{"name": "dev", "status": "stopped", "kubernetes": "v1.37.2", "nodes": 3, "isolation": "namespaces", "profile": "openshift"}]`),
		decode(u.run(0, "cluster list --format json").stdout))

	p, err := project.Settings(dir.Path)
	must(t, err)
	read, err := json.Marshal(p.Config)
	must(t, err)
	wantKept(t, "slipway.yaml", decode(string(p.Config.Source.JSON)), decode(string(read)))
}

// wantKept checks that got has all that stored does. It may have more keys.
func wantKept(t *testing.T, path string, stored, got any) {
	t.Helper()
	switch stored := stored.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range stored {
			wantKept(t, path+"."+key, value, fields[key])
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(stored) {
			t.Errorf("%s has %d items, want %d", path, len(items), len(stored))
			return
		}
		for i := range stored {
			wantKept(t, path+"[]", stored[i], items[i])
		}
	default:
		if !reflect.DeepEqual(stored, got) {
			t.Errorf("%s is %v, want %v", path, got, stored)
		}
	}
}

// Format version 1 kept a claim's files under its name, as those of the one user that a sandbox had.
func TestAStoredClustersClaimsKeepTheirFiles(t *testing.T) {
	t.Parallel()
	dir := testenv.Files(t, `-- claim.yaml --
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
-- pod.yaml --
{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {restartPolicy: Never, securityContext: {runAsUser: 999},
 volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], containers: [{name: main, image: example.com/cat, volumeMounts: [{name: data, mountPath: /data}]}]}}
`)
	u := newUser(t, dir.Path)
	must(t, crane.Save(newHostImage(t, "cat").finish("cat", "/data/row"), "example.com/cat", filepath.Join(dir.Path, "cat.tar")))
	u.run(0, "image load cat.tar")
	u.run(0, "cluster up")
	u.run(0, "kubectl apply -f claim.yaml")
	u.run(0, "kubectl wait --for jsonpath={.status.phase}=Bound -f claim.yaml")
	u.run(0, "cluster down")

	cluster := filepath.Join(u.cache, "clusters", "default")
	state, err := os.ReadFile(filepath.Join(cluster, "sandbox.json"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(cluster, "sandbox.json"), bytes.Replace(state, []byte(`"userIDs": true,`), nil, 1), 0o600))
	must(t, os.MkdirAll(filepath.Join(cluster, "node/claims/default/data"), 0o700))
	must(t, os.WriteFile(filepath.Join(cluster, "node/claims/default/data/row"), []byte("kept\n"), 0o600))

	u.run(0, "cluster up")
	u.run(0, "kubectl apply -f pod.yaml")
	u.run(0, "kubectl wait --for jsonpath={.status.containerStatuses[0].state.terminated} -f pod.yaml")
	u.run(0, "kubectl logs reader").prints("kept")
}
