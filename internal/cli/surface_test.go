package cli

import (
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/bundle/scorecard"
	"github.com/slipway-dev/slipway/internal/cache"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/doctor"
	"github.com/slipway-dev/slipway/internal/finding/explain"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/manage"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var update = flag.Bool("update", false, "add what is new to testdata/promised, and rewrite docs/commands.md")

// promise holds lines to a file of those that users can rely on. -update adds to it, and never takes away.
func promise(t *testing.T, name string, lines []string) {
	t.Helper()
	path := "testdata/promised/" + name
	data, _ := os.ReadFile(path)
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(lines, line) {
			t.Errorf("%s promises this, and programs may depend on it: %s", path, line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, lines))))
	if *update {
		testenv.Must(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	} else if len(all) != len(promised) {
		t.Errorf("%s lacks %d lines: run go generate ./internal/cli", path, len(all)-len(promised))
	}
}

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, allCommands(child)...)
	}
	return all
}

func TestCommandsAndFlagsStay(t *testing.T) {
	var lines []string
	for _, cmd := range allCommands(newRootCommand(streams{})) {
		lines = append(lines, cmd.CommandPath())
		for _, alias := range cmd.Aliases {
			lines = append(lines, cmd.CommandPath()+" as "+alias)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if slices.Contains(testFlags, f.Name) {
				return
			}
			// A default that follows the toolchain, the machine or the pinned Kubernetes is no promise.
			if line := fmt.Sprintf("%s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type()); slices.Contains([]string{"", "false", "[]"}, f.DefValue) || strings.Contains(f.DefValue, "v1.") {
				lines = append(lines, line)
			} else {
				lines = append(lines, line+" = "+f.DefValue)
			}
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s --%s as -%s", cmd.CommandPath(), f.Name, f.Shorthand))
			}
		})
	}
	for name, code := range map[string]exitCode{"ok": exitOK, "findings": exitFindings, "usage": exitUsage, "incomplete": exitIncomplete} {
		lines = append(lines, fmt.Sprintf("exit %s = %d", name, code))
	}
	for verdict, code := range verdictCodes {
		lines = append(lines, fmt.Sprintf("exit verdict %s = %d", verdict, code))
	}
	for _, group := range explain.Groups() {
		for _, entry := range group.Rules {
			lines = append(lines, "rule "+entry.Rule)
		}
	}
	promise(t, "commands.txt", lines)
}

func TestJSONFieldsStay(t *testing.T) {
	var lines []string
	for name, value := range map[string]any{
		"bundle validate": bundleValidation{}, "cache": cacheUsage{}, "cache prune": []cache.Usage{}, "catalog diff": catalog.Diff(catalog.Catalog{}, catalog.Catalog{}),
		"catalog validate": catalogValidation{}, "cluster status": clusterStatus{}, "doctor": []doctor.Check{}, "explain": explain.Groups(),
		"olm status": olm.Installation{}, "olm why": reflect.Zero(reflect.TypeOf((*manage.Manager).Explain).Out(0)).Interface(),
		"rbac": rbacResult{}, "rehearse": report.Report{}, "report merge": report.Matrix{}, "scorecard": scorecard.Report{},
		"sandbox.json": sandbox.State{}, "slipway.yaml": project.Config{},
	} {
		lines = append(lines, shape(name+" $", reflect.TypeOf(value))...)
	}
	promise(t, "json.txt", lines)
}

// shape lists the paths in a type's JSON, each with its kind of value.
func shape(path string, t reflect.Type) (lines []string) {
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return []string{path + " own"}
	case t.Kind() == reflect.Pointer:
		return shape(path, t.Elem())
	case t.Kind() == reflect.Slice:
		return shape(path+"[]", t.Elem())
	case t.Kind() == reflect.Map:
		return shape(path+".*", t.Elem())
	case t.Kind() != reflect.Struct:
		return []string{path + " " + t.Kind().String()}
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			lines = append(lines, shape(path, field.Type)...)
		case field.IsExported() && name == "":
			lines = append(lines, shape(path+"."+field.Name, field.Type)...)
		case field.IsExported() && name != "-":
			lines = append(lines, shape(path+"."+name, field.Type)...)
		}
	}
	return lines
}
