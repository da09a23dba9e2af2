package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// notRehearsed is the one warning that the tutorial asks for.
var notRehearsed = regexp.MustCompile(`warning: .* was not rehearsed`)

// screen shows a reader what the commands of a pipeline print.
type screen struct {
	sync.Mutex
	reader *reader
}

func (s *screen) Write(text []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	s.reader.shown = notRehearsed.ReplaceAllString(s.reader.shown+string(text), "")
	return len(text), nil
}

func TestOLMTutorial(t *testing.T) {
	t.Parallel()
	clone := filepath.Join(t.TempDir(), "clone")
	must(t, os.CopyFS(filepath.Join(clone, "examples/reverse-words"), os.DirFS(testenv.Example(t).Path)))
	u := newUser(t, clone)
	// The test binary would not answer to the name kubectl.
	must(t, os.Remove(filepath.Join(u.bin, "slipway")))
	must(t, os.Symlink(builtSlipway(t), filepath.Join(u.bin, "slipway")))
	for _, program := range []string{"cp", "grep", "cut"} {
		u.give(program)
	}
	r := &reader{t: t}
	shown := &screen{reader: r}
	var err error
	r.shell, err = interp.New(interp.Dir(u.dir), interp.Env(expand.ListEnviron(u.env...)), interp.StdIO(nil, shown, shown))
	must(t, err)
	for _, part := range tutorialPart.FindAllStringSubmatch(readTree(t, "docs")["docs/olm-tutorial.md"], -1) {
		for _, command := range shellCommand.FindAllString(part[2], -1) {
			r.enter(command)
		}
	}
	(&invocation{t: t, cache: u.cache, tmp: u.temp}).wantNothingLeft()
}
