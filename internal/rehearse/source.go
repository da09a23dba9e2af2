package rehearse

import (
	"path/filepath"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// inSource returns where the Go code of the stage's release has a text. Of several places it takes the one
// in the manager's own program, and none if they are all in what may be other commands.
func (d *driver) inSource(text string) (best finding.Position) {
	places := d.places(text)
	if len(places) == 1 {
		return places[0]
	}
	rank := -1
	for _, place := range places {
		if n := d.step.release.Nearness(place.File); n > rank {
			best, rank = place, n
		}
	}
	return best
}

// inSourceOf is inSource for a text that each kind's code may have. Of several places it takes one whose path names the kind, or none.
func (d *driver) inSourceOf(kind, text string) finding.Position {
	places := d.places(text)
	for _, place := range places {
		relative, _ := filepath.Rel(d.step.release.Project.Dir, place.File)
		if len(places) == 1 || strings.Contains(strings.ReplaceAll(strings.ToLower(relative), "_", ""), strings.ToLower(kind)) {
			return place
		}
	}
	return finding.Position{}
}

func (d *driver) places(text string) []finding.Position {
	if !d.step.release.HasSource() {
		return nil
	}
	return d.step.release.Project.FindAllInSource(text)
}

// locate maps a file of a stack trace, as -trimpath writes it, to the project's file.
func (d *driver) locate(frame string) string {
	p := d.step.release.Project
	if !d.step.release.HasSource() {
		return ""
	}
	if rest, ok := strings.CutPrefix(frame, p.Module+"/"); ok && p.Has(filepath.Join(p.ModuleDir, rest)) {
		return filepath.Join(p.ModuleDir, rest)
	}
	for _, binary := range d.step.release.Manager.Binaries {
		rest, inBuild := strings.CutPrefix(frame, binary.CompiledIn+"/")
		if file := filepath.Join(binary.Dir, rest); inBuild && binary.CompiledIn != "" && p.Has(file) {
			return p.Path(file)
		}
	}
	// A program built from a list of files has no import path.
	if rest, ok := strings.CutPrefix(strings.Replace(frame, "command-line-arguments/", "./", 1), "./"); ok && len(d.step.release.Manager.Binaries) > 0 {
		binary := d.step.release.Manager.Binaries[0]
		if file := filepath.Join(binary.Dir, filepath.Dir(binary.Main[0]), filepath.Base(rest)); p.Has(file) {
			return p.Path(file)
		}
	}
	return ""
}
