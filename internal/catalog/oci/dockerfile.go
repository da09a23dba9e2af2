package oci

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// OPMImage is upstream's image that holds opm.
const OPMImage = "quay.io/operator-framework/opm:latest"

// Dockerfile returns the instructions that opm would write for a catalog in the directory dir beside them.
func Dockerfile(dir, base, builder string, labels map[string]string) []byte {
	var out bytes.Buffer
	add := dir + " " + Dir
	if strings.ContainsAny(dir, " \t\n\"") {
		list, _ := json.Marshal([]string{dir, Dir}) // of strings
		add = string(list)
	}
	fmt.Fprintf(&out, "# This stage validates the catalog, and makes the cache that opm wants.\nFROM %s as builder\nADD %s\n", builder, add)
	fmt.Fprintf(&out, "RUN [\"/bin/opm\", \"serve\", %q, \"--cache-dir=/tmp/cache\", \"--cache-only\"]\n\nFROM %s\n", Dir, base)
	if base == "scratch" {
		fmt.Fprintf(&out, "# With no server here, the CatalogSource needs spec.grpcPodConfig.extractContent: {catalogDir: %s, cacheDir: /tmp/cache}\n", Dir)
	} else {
		fmt.Fprintf(&out, "ENTRYPOINT [\"/bin/opm\"]\nCMD [\"serve\", %q, \"--cache-dir=/tmp/cache\"]\n", Dir)
	}
	fmt.Fprintf(&out, "COPY --from=builder %[1]s %[1]s\nCOPY --from=builder /tmp/cache /tmp/cache\n\nLABEL %[2]s=%[1]s\n", Dir, Label)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		fmt.Fprintf(&out, "LABEL %q=%q\n", key, labels[key])
	}
	return out.Bytes()
}
