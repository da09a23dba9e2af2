package generate

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// checksumsHeading starts the comment at the end of a generated file. Each field has a line of
// its own there, so that git can merge changes to different fields.
const checksumsHeading = "# Checksums of what slipway generated, by which it notices edits to this file.\n"

var checksumLine = regexp.MustCompile(`(?m)^# ([0-9a-f]{12}) (\S+)$`)

// checksums holds one for each field that was generated. It is nil for a file that another tool wrote.
type checksums map[string]string

// checksum is empty for a field that is absent.
func (f facts) checksum() string {
	if len(f) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(maps.Keys(f)), "\n")))
	return fmt.Sprintf("%x", sum[:6])
}

func (all fields) checksums() checksums {
	sums := checksums{}
	for path, content := range all {
		sums[path] = content.checksum()
	}
	return sums
}

func checksumsIn(text []byte) checksums {
	_, comment, found := bytes.Cut(manifest.Normalize(text), []byte(checksumsHeading))
	if !found {
		return nil
	}
	sums := checksums{}
	for _, line := range checksumLine.FindAllSubmatch(comment, -1) {
		sums[string(line[2])] = string(line[1])
	}
	return sums
}

func (sums checksums) comment() []byte {
	text := []byte(checksumsHeading)
	for _, path := range slices.Sorted(maps.Keys(sums)) {
		text = fmt.Appendf(text, "# %s %s\n", sums[path], path)
	}
	return text
}
