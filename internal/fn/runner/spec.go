package runner

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// Mount lets a script or a container see a file or a directory of this machine.
type Mount struct {
	// Type is bind, or else volume or tmpfs, which only Docker and Podman have.
	Type   string `json:"type"`
	Source string `json:"src"`
	Target string `json:"dst"`
	RW     bool   `json:"rw"`
}

// ParseMount reads type=bind,src=PATH,dst=PATH, with rw=true or not.
func ParseMount(text string) (Mount, error) {
	m := Mount{Type: "bind"}
	for option := range strings.SplitSeq(text, ",") {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "type":
			m.Type = value
		case "src", "source":
			m.Source = value
		case "dst", "target", "destination":
			m.Target = value
		case "rw":
			m.RW = value == "true"
		case "readonly", "ro":
		default:
			return m, fmt.Errorf("a mount has no option %q", key)
		}
	}
	return m, m.check()
}

func (m Mount) check() error {
	if !path.IsAbs(m.Target) || m.Source == "" && m.Type != "tmpfs" || !slices.Contains([]string{"bind", "volume", "tmpfs"}, m.Type) {
		return errors.New("a mount needs type=bind, a src, and a dst that starts with /")
	}
	return nil
}

func (s Spec) path(name string) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(s.Dir, name)
	}
	return filepath.Abs(name)
}

// settled returns s with absolute mounts, the values of its variables, and a script in place of an executable that is one.
func (s Spec) settled() (_ Spec, err error) {
	s.Mounts = slices.Clone(s.Mounts)
	for i, m := range s.Mounts {
		if err := m.check(); err != nil {
			return s, s.reject(err.Error(), "correct the mount")
		} else if m.Type != "bind" {
			continue
		}
		if m.Source, err = s.path(m.Source); err == nil {
			s.Mounts[i].Source, err = filepath.EvalSymlinks(m.Source)
		}
		if err != nil {
			return s, s.reject("there is nothing to mount at "+m.Source, "name a file or a directory that exists")
		}
	}
	declared := s.Env
	s.Env = nil
	for _, variable := range declared {
		if strings.Contains(variable, "=") {
			s.Env = append(s.Env, variable)
		} else if value, set := os.LookupEnv(variable); set {
			s.Env = append(s.Env, variable+"="+value)
		}
	}
	// kpt starts an executable from the working directory, and that is where its packages' paths lead from.
	if len(s.Exec) > 0 && strings.Contains(s.Exec[0], "/") && !manifest.Exists(filepath.Join(s.Dir, s.Exec[0])) && manifest.Exists(s.Exec[0]) && !filepath.IsAbs(s.Exec[0]) {
		s.Dir = ""
	}
	if len(s.Exec) == 1 && s.isScript(s.Exec[0]) {
		s.Script, s.Exec = s.Exec[0], nil
	}
	return s, nil
}

// isScript reports whether an executable is JavaScript or TypeScript that names no other interpreter, such as node.
func (s Spec) isScript(name string) bool {
	if !slices.Contains([]string{".js", ".mjs", ".ts", ".mts"}, filepath.Ext(name)) {
		return false
	}
	name, _ = s.path(name)
	file, err := os.Open(name)
	if err != nil {
		return true // and compiling it says that it is missing
	}
	defer file.Close()
	first, _ := bufio.NewReader(file).ReadString('\n')
	return !strings.HasPrefix(first, "#!") || slices.ContainsFunc(strings.Fields(first), func(word string) bool { return path.Base(word) == "jk" })
}
