package makefile_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/project/makefile"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func load(t *testing.T, text string) *makefile.Makefile {
	t.Helper()
	const name = "my [operator]/"
	dir := testenv.Files(t, "-- "+name+"make/a.mk --\nINCLUDED = yes\ninclude Makefile\n")
	dir.Write(name+"Makefile", text)
	return makefile.Load(filepath.Join(dir.Path, name), map[string]string{"VERSION": "9"}, strings.ToUpper)
}

// doubling returns assignments that make X twice as long at each of many steps.
func doubling(operator string) string {
	text := "V0 = ha\n"
	for i := range 60 {
		text += fmt.Sprintf("V%d %s $(V%d)$(V%[3]d)\n", i+1, operator, i)
	}
	return text + "X = $(V60)\n"
}

var variables = []struct{ name, text, want string }{
	{"unset", "", ""},
	{"BOM, CRLF and a comment", "\ufeffX ?= 1.2.0 # the version\r\n", "1.2.0"},
	{"escaped hash", `X = a\#b`, "a#b"},
	{"default after a value", "X = 1\nX ?= 2", "1"},
	{"command line", "VERSION := 1\nexport X = v${VERSION}", "v9"},
	{"= is late", "A = 1\nX = $(A)\nA = 2", "2"},
	{":= is early", "A = 1\nX := $(A) $$A\nX += $(A)\nA = 2", "1 $A 1"},
	{":= extends itself", "X = a\nX := $(X) b", "a b"},
	{"computed name", "N = B\nAB = 1\nX = $(A$N)", "1"},
	{"shell", "A != date\nX = $(shell id) $(A)", "ID DATE"},
	{"function", "X = a $(subst a,b,c)", "a " + makefile.Unknown},
	{"continuation", "X = a \\\n\tb \\\n\nY = c", "a b"},
	{"else if", "ifeq (a,b)\nX += 1\nelse ifeq (a,c)\nX += 2\nelse ifndef U\nX += 3\nelse\nX += 4\nendif\nX += 5", "3 5"},
	{"else if after a match", "ifeq (a,a)\nX = 1\nelse ifeq (a,b)\nX = 2\nelse\nX = 3\nendif", "1"},
	{"nested conditional", "ifdef U\nifdef V\nelse\nX += 1\nendif\nelse\nX += 2\nendif", "2"},
	{"quoted comparison", "ifeq\t\"$(VERSION)\" '9'\nX = 1\nendif", "1"},
	{"comma in a comparison", "ifeq (A,$(shell a,b))\nelse ifeq ($(shell a,b),$(shell A,B))\nX = 1\nendif", "1"},
	{"define", "export define D\nX = 1\nendef\nX += $(D)", makefile.Unknown},
	{"include", "-include absent.mk ./make/*.mk\nX = $(INCLUDED)", "yes"},
	{"recipe line", "a:\n\tX=1", ""},
	{"recursion", "X = $(Y)\nY = $(X)", makefile.Unknown},
}

func TestVariable(t *testing.T) {
	for _, c := range variables {
		t.Run(c.name, func(t *testing.T) {
			if got := load(t, c.text).Variable("X"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestRunawayVariablesAreUnknown(t *testing.T) {
	for name, text := range map[string]string{
		"late doubling":         doubling("="),
		"early doubling":        doubling(":="),
		"doubling itself":       "X = ha\n" + strings.Repeat("X := $(X)$(X)\n", 60),
		"recursion that forks":  "X = " + strings.Repeat("$(X)", 100),
		"a long value repeated": "A = " + strings.Repeat("a", 1<<19) + "\nX = " + strings.Repeat("$(A)", 9000),
	} {
		t.Run(name, func(t *testing.T) {
			m := load(t, text+"\nY = fine")
			if got := m.Variable("X"); !strings.Contains(got, makefile.Unknown) || len(got) > 2<<20 {
				t.Errorf("got %d bytes, starting %.40q", len(got), got)
			}
			if got := m.Variable("Y"); got != "fine" {
				t.Errorf("another variable became %q", got)
			}
		})
	}
}

const rules = `FLAGS = -a
.PHONY: build
build: FLAGS += -b
build: generate bin/manager build ## Build: all of it.
	@echo $$HOME \
	  done
generate: ; gen $(FLAGS)
bin/manager bin/other: generate | bin
ifdef DEBUG
	debug
endif
	-go build $(FLAGS) -o $@ $<
`

func TestCommands(t *testing.T) {
	m := load(t, rules)
	for target, want := range map[string][]string{
		"build":     {"gen -a -b", "go build -a -b -o bin/manager " + makefile.Unknown, "echo $HOME done"},
		"bin/other": {"gen -a", "go build -a -o bin/other " + makefile.Unknown},
		"absent":    nil,
	} {
		if got := m.Commands(target); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, c := range variables {
		f.Add(c.text)
	}
	f.Add(rules)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "..") {
			t.Skip("could include files outside the test's directory")
		}
		m := load(t, text)
		if got := m.Variable("VERSION"); got != "9" && got != makefile.Unknown {
			t.Errorf("the command line's value became %q", got)
		}
		for _, expanded := range append(m.Commands("build"), m.Variable("X")) {
			if len(expanded) > 4<<20+len(text) {
				t.Errorf("an expansion has %d bytes", len(expanded))
			}
		}
	})
}
