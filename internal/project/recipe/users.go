package recipe

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// User is who a program runs as, or who owns a file. The zero value is root.
type User struct{ UID, GID int }

// NonRoot is the user of the distroless images, and of an image whose Dockerfile does not show another.
var NonRoot = User{65532, 65532}

// Dir is a directory that a Dockerfile makes, or gives to an owner.
type Dir struct {
	Path  string
	Owner User
	// Made is set when the Dockerfile makes it. Any other path may be the base's, and a file.
	Made bool
	// Recursive gives the owner all that is below it too.
	Recursive bool
	// Writable holds the bits of its mode by which the group and others were let write.
	Writable int64
}

// accounts are the users of a stage.
type accounts struct {
	user User
	// ids are those of the users and groups that have a name.
	ids map[string]int
}

// rootBases are the images that are known to run as root. Of any other, only a registry could tell.
var rootBases = regexp.MustCompile(`^scratch$|(^|/)(alpine|busybox|debian|ubuntu|golang|fedora|centos|ubi\d*(-minimal|-micro)?|distroless/[\w-]+)([:@]|$)`)

func accountsOf(base string) accounts {
	a := accounts{user: NonRoot, ids: map[string]int{"root": 0, "nobody": 65534, "nogroup": 65534, "nonroot": NonRoot.UID}}
	// A digest alone does not say which variant of distroless it is.
	unknownVariant := strings.Contains(base, "distroless") && strings.Contains(base, "@") && !strings.Contains(base, ":latest")
	if rootBases.MatchString(base) && !strings.Contains(base, "nonroot") && !unknownVariant {
		a.user = User{}
	}
	return a
}

// lookup reads "user" or "user:group". As for USER, a number with no group is in root's.
func (a accounts) lookup(text string) User {
	user, group, hasGroup := strings.Cut(text, ":")
	_, err := strconv.Atoi(user)
	switch {
	case hasGroup:
		return User{a.id(user), a.id(group)}
	case err == nil:
		return User{UID: a.id(user)}
	}
	return User{a.id(user), a.id(user)}
}

// id is NonRoot's for a name that only the base image knows.
func (a accounts) id(name string) int {
	if id, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(id)
	}
	if id, known := a.ids[name]; known {
		return id
	}
	return NonRoot.UID
}

// administer follows a command that makes an account or a directory, or changes who may use one. It reports false for any other.
func (s *stage) administer(words []string) bool {
	args := slices.DeleteFunc(slices.Clone(words[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
	if len(args) == 0 {
		return false
	}
	switch path.Base(words[0]) {
	case "useradd", "adduser":
		s.addAccount(args, flagValues(words, "-u", "--uid"))
	case "groupadd", "addgroup":
		s.addAccount(args, flagValues(words, "-g", "--gid"))
	case "mkdir":
		for _, name := range args {
			if !slices.Contains(flagValues(words, "-m"), name) {
				s.makeDir(join(s.workDir, name))
			}
		}
	case "chown":
		for _, name := range args[1:] {
			dir := s.dir(join(s.workDir, name))
			dir.Owner = s.lookup(args[0])
			dir.Recursive = slices.Contains(words, "-R")
		}
	case "chmod":
		for _, name := range args[1:] {
			s.dir(join(s.workDir, name)).Writable |= writable(args[0])
		}
	default:
		return false
	}
	return true
}

// symbolicWrite matches a mode such as g+w or g=u, and captures whom it is for.
var symbolicWrite = regexp.MustCompile(`^([ugoa]+)[+=]\w*[wu]`)

// writable returns the bits of a chmod mode that let the group or others write.
func writable(mode string) (bits int64) {
	if octal, err := strconv.ParseInt(mode, 8, 64); err == nil {
		return octal & 0o022
	}
	m := symbolicWrite.FindStringSubmatch(mode)
	if m != nil && strings.ContainsAny(m[1], "ga") {
		bits |= 0o020
	}
	if m != nil && strings.ContainsAny(m[1], "oa") {
		bits |= 0o002
	}
	return bits
}

// addAccount notes the ID of a new user or group. Its name is the first or the last argument that is no number.
func (a accounts) addAccount(args, ids []string) {
	if len(ids) == 0 {
		return
	}
	for _, name := range []string{args[0], args[len(args)-1]} {
		if name != "root" {
			a.ids[name] = a.id(ids[0])
		}
	}
}

// makeDir notes a directory that the stage's user makes.
func (s *stage) makeDir(name string) {
	if name != "/" && !slices.ContainsFunc(s.dirs, func(d Dir) bool { return d.Path == name }) {
		s.dirs = append(s.dirs, Dir{Path: name, Owner: s.user, Made: true})
	}
}

func (s *stage) dir(name string) *Dir {
	i := slices.IndexFunc(s.dirs, func(d Dir) bool { return d.Path == name })
	if i < 0 {
		i = len(s.dirs)
		s.dirs = append(s.dirs, Dir{Path: name})
	}
	return &s.dirs[i]
}
