package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/fn/script"
	"github.com/slipway-dev/slipway/internal/fn/script/typegen"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const tsconfigFile = "tsconfig.json"

func newJKTypesCommand(s streams) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "types [CRD-FILE|DIR...]", Short: "Write declarations for an editor, and constructors for the kinds of CRDs",
		Long: "Writes the types of the built-in modules, and a tsconfig.json if there is none. For each group of\n" +
			"the CRDs given, it writes a module with a class for each kind.",
		Example: `  slipway jk types
  slipway jk types config/crd/bases   # then: import { v1 } from './types/cache.example.com'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmpty(cmd.Flags(), "output-directory"); err != nil {
				return err
			}
			return s.do(func(*progress) error { return writeTypes(s, dir, args) })
		},
	}
	cmd.Flags().StringVarP(&dir, "output-directory", "o", "types", "the `directory` to write to")
	return cmd
}

func writeTypes(s streams, dir string, crds []string) error {
	declarations, err := typegen.Declarations(script.Modules())
	if err != nil {
		return err
	}
	constructors, err := typegen.ConstructorsOf(crds)
	if err != nil {
		return err
	}
	changes, listed := map[string][]byte{}, map[string][]byte{filepath.Join(dir, "@jkcfg"): nil}
	for name, data := range declarations {
		changes[filepath.Join(dir, name)] = data
	}
	for name, data := range constructors {
		changes[filepath.Join(dir, name)], listed[filepath.Join(dir, name)] = data, data
	}
	from := filepath.ToSlash(filepath.Clean(dir))
	if filepath.IsLocal(dir) {
		from = "./" + from
	}
	hasConfig := manifest.Exists(tsconfigFile)
	if !hasConfig {
		changes[tsconfigFile], listed[tsconfigFile] = typegen.TSConfig(from), nil
	}
	if err := writeFiles(s, changes, true); err != nil {
		return err
	}
	listFiles(s, listed)
	if hasConfig {
		fmt.Fprintf(s.Err, "%s is left as it is. Its compilerOptions need \"paths\": { \"@jkcfg/*\": [\"%s/@jkcfg/*\"] }.\n", tsconfigFile, from)
	}
	return nil
}
