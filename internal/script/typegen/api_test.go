package typegen

import (
	"bytes"
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the API module")

//go:generate go test -run TestAPIIsCurrent -update .

func TestAPIIsCurrent(t *testing.T) {
	const file = "../modules/kubernetes/api.ts"
	if *update {
		if err := os.WriteFile(file, apiModule(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if have, _ := os.ReadFile(file); !bytes.Equal(have, apiModule()) {
		t.Fatal("api.ts differs from Kubernetes' types: run go generate ./internal/script/typegen")
	}
}
