package scaffold

import (
	"flag"
	"os"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/slipway-dev/slipway/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite templates/module.txtar from examples/custom-operator")

func TestPinsAreCurrent(t *testing.T) {
	archive := &txtar.Archive{Comment: []byte("Code generated from examples/custom-operator by go generate. DO NOT EDIT.\n")}
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile("../../../examples/custom-operator/" + name)
		testenv.Must(t, err)
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: data})
	}
	testenv.Generated(t, *update, "templates/module.txtar", txtar.Format(archive))
}
