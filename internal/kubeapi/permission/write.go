package permission

import (
	"bytes"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
)

// Insert adds markers to a Go file, above the marker at a position. It adds none that the file has already.
func Insert(at finding.Position, markers []Marker) error {
	data, err := atomicfile.ReadFile(at.File)
	if err != nil {
		return err
	}
	lines := slices.Collect(bytes.Lines(data))
	if at.Line < 1 || at.Line > len(lines) || !bytes.Contains(lines[at.Line-1], []byte("+kubebuilder:rbac:")) {
		return finding.Reject(finding.RBAC, finding.Position{File: at.File}, "this file has changed since it was read, so no marker was added", "run it again")
	}
	line := lines[at.Line-1]
	indent, ending := line[:len(line)-len(bytes.TrimLeft(line, " \t"))], "\n"
	if bytes.HasSuffix(line, []byte("\r\n")) {
		ending = "\r\n"
	}
	var added [][]byte
	for _, m := range markers {
		if text := []byte(m.String() + ending); !bytes.Contains(data, text) {
			added = append(added, slices.Concat(indent, text))
		}
	}
	return atomicfile.Write(at.File, bytes.Join(slices.Insert(lines, at.Line-1, added...), nil), 0o644)
}
