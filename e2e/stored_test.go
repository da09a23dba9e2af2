package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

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
