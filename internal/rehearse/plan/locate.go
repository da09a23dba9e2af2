package plan

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// InSource returns where the release's Go code has a text. Of several places it takes the one
// in the manager's own program, and none if they are all in what may be other commands.
func (r *Release) InSource(text string) (best finding.Position) {
	places := r.places(text)
	if len(places) == 1 {
		return places[0]
	}
	rank := -1
	for _, place := range places {
		if n := r.Nearness(place.File); n > rank {
			best, rank = place, n
		}
	}
	return best
}

// InSourceOf is InSource for a text that each kind's code may have. Of several places it takes one whose path names the kind, or none.
func (r *Release) InSourceOf(kind, text string) finding.Position {
	places := r.places(text)
	for _, place := range places {
		relative, _ := filepath.Rel(r.Project.Dir, place.File)
		if len(places) == 1 || strings.Contains(strings.ReplaceAll(strings.ToLower(relative), "_", ""), strings.ToLower(kind)) {
			return place
		}
	}
	return finding.Position{}
}

// FieldInSource returns where the release's Go types declare a field of a kind, if it has source.
func (r *Release) FieldInSource(kind, version, field string) finding.Position {
	if !r.HasSource() {
		return finding.Position{}
	}
	return r.Project.FindField(kind, version, field)
}

func (r *Release) places(text string) []finding.Position {
	if !r.HasSource() {
		return nil
	}
	return r.Project.FindAllInSource(text)
}

// Locate maps a file of a stack trace, as -trimpath writes it, to the project's file, or to "".
func (r *Release) Locate(frame string) string {
	if !r.HasSource() {
		return ""
	}
	p := r.Project
	if rest, ok := strings.CutPrefix(frame, p.Module+"/"); ok && p.Has(filepath.Join(p.ModuleDir, rest)) {
		return filepath.Join(p.ModuleDir, rest)
	}
	for _, binary := range r.Manager.Binaries {
		rest, inBuild := strings.CutPrefix(frame, binary.CompiledIn+"/")
		if file := filepath.Join(binary.Dir, rest); inBuild && binary.CompiledIn != "" && p.Has(file) {
			return p.Path(file)
		}
	}
	// A program built from a list of files has no import path.
	if rest, ok := strings.CutPrefix(strings.Replace(frame, "command-line-arguments/", "./", 1), "./"); ok && len(r.Manager.Binaries) > 0 {
		binary := r.Manager.Binaries[0]
		if file := filepath.Join(binary.Dir, filepath.Dir(binary.Main[0]), filepath.Base(rest)); p.Has(file) {
			return p.Path(file)
		}
	}
	return ""
}

// Nearness ranks a Go file by how surely the manager runs it: 2 if its path names the manager's
// subcommand, 1 in the main package, -1 among the project's other commands, and 0 elsewhere.
func (r *Release) Nearness(file string) int {
	relative, _ := filepath.Rel(r.Project.Dir, file)
	parts := strings.Split(strings.TrimSuffix(filepath.ToSlash(relative), ".go"), "/")
	for _, c := range r.ManagerContainers() {
		if command := r.Command(c); len(command) > 1 && slices.Contains(parts, command[1]) {
			return 2
		}
	}
	main := path.Join(r.Manager.Binaries[0].Dir, r.Manager.Binaries[0].Main[0])
	if strings.HasSuffix(main, ".go") {
		main = path.Dir(main)
	}
	switch {
	case path.Dir(filepath.ToSlash(relative)) == main:
		return 1
	case slices.Contains(parts, "cmd"):
		return -1
	}
	return 0
}
