package recipe

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/project/dockerfile"
)

// systemDirs exist in base images, so a file that is copied to one goes into it.
var systemDirs = []string{"/bin", "/etc", "/opt", "/sbin", "/tmp", "/usr/bin", "/usr/local/bin", "/usr/sbin"}

// maxPlacements bounds stages that copy each other twice over.
const maxPlacements = 4096

// copy places what a COPY names, and reports whether all of it was found.
func (in *inference) copy(s, from *stage, i dockerfile.Instruction) bool {
	words := s.words(i)
	if len(words) < 2 || i.Flags["from"] != "" && from == nil {
		return false
	}
	var owner User
	if chown := s.expand(i, i.Flags["chown"]); chown != "" {
		owner = s.lookup(chown)
	}
	target := words[len(words)-1]
	intoDir := strings.HasSuffix(target, "/") || len(words) > 2 || join(s.workDir, target) == s.workDir ||
		s.base != "scratch" && slices.Contains(systemDirs, join(s.workDir, target))
	complete := true
	for _, source := range words[:len(words)-1] {
		held := []placement{{path: "/", source: "."}}
		if from != nil {
			held = from.placements
		}
		found := in.under(held, join("/", source))
		// A program that is built before the image is: the copy on disk, if any, may be stale.
		if name := path.Base(source); from == nil && !strings.Contains(name, ".") && (len(found) == 0 || isExecutable(in.project.Path(source))) &&
			(strings.Contains(name, "manager") || strings.Contains(name, "operator")) {
			b := in.fallbackBinary()
			found = []placement{{path: "/" + name, binary: &b}}
		}
		complete = complete && len(found) > 0
		if len(s.placements)+len(found) > maxPlacements {
			return false
		}
		for _, p := range found {
			to := join(s.workDir, target)
			inner, nested := strings.CutPrefix(p.path, strings.TrimSuffix(join("/", source), "/")+"/")
			if nested && inner != "" && !strings.ContainsAny(source, "*?[") && (from != nil || p.binary == nil) {
				to = path.Join(to, inner)
			} else if info, err := os.Stat(in.project.Path(p.source)); intoDir && (p.binary != nil || err != nil || !info.IsDir()) {
				to = path.Join(to, path.Base(p.path))
			}
			p.path, p.owner = to, owner
			s.placements = place(s.placements, p)
		}
	}
	return complete
}

// place adds a placement. A program replaces whatever was copied to its path before.
func place(placements []placement, p placement) []placement {
	if p.binary != nil {
		placements = slices.DeleteFunc(placements, func(q placement) bool { return q.path == p.path })
	}
	return append(placements, p)
}

// under returns what the placements hold at or below a path, which may be a pattern.
func (in *inference) under(placements []placement, pattern string) (found []placement) {
	for _, p := range placements {
		matches, _ := path.Match(pattern, p.path)
		rest, inside := strings.CutPrefix(pattern, strings.TrimSuffix(p.path, "/")+"/")
		switch {
		case matches || strings.HasPrefix(p.path, strings.TrimSuffix(pattern, "/")+"/"):
			found = place(found, p)
		case inside && p.binary == nil:
			dir := os.DirFS(in.project.Path(p.source))
			for _, name := range glob(dir, rest) {
				if source := path.Join(p.source, name); !in.ignore.ExcludesAll(source) {
					found = append(found, placement{path: path.Join(p.path, name), source: source})
				}
			}
		}
	}
	return found
}

func glob(dir fs.FS, pattern string) []string {
	names, _ := fs.Glob(dir, pattern) // a bad pattern matches nothing
	return names
}

func isExecutable(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// copyWithin follows a cp of what the stage already holds, since a later stage may take the files from their new place.
func (in *inference) copyWithin(s *stage, words []string) {
	paths := slices.DeleteFunc(slices.Clone(words[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
	if words[0] != "cp" || len(paths) < 2 {
		return
	}
	written := paths[len(paths)-1]
	target := join(s.workDir, written)
	for _, source := range paths[:len(paths)-1] {
		source = join(s.workDir, source)
		// Only into what is known to be a directory, where each file keeps its name.
		if target != s.workDir && !strings.HasSuffix(written, "/") && !strings.ContainsAny(source, "*?[") {
			continue
		}
		for _, p := range in.under(s.placements, source) {
			if name, isBelow := strings.CutPrefix(p.path, strings.TrimSuffix(path.Dir(source), "/")+"/"); isBelow && len(s.placements) < maxPlacements {
				p.path = path.Join(target, name)
				s.placements = place(s.placements, p)
			}
		}
	}
}
