package cli

import (
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/cache"
)

// cacheUsage is the cache in JSON.
type cacheUsage struct {
	Dir   string        `json:"dir"`
	Parts []cache.Usage `json:"parts"`
}

func newCacheCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "cache", Short: "Show and prune what slipway keeps on disk", Args: cobra.NoArgs,
		Example: "  slipway cache\n  slipway cache prune",
	}
	isJSON := formatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return s.do(func(*progress) error {
			dir, parts, err := cache.List()
			if err != nil {
				return err
			} else if isJSON() {
				return s.printJSON(cacheUsage{dir, parts})
			}
			total, err := s.printUsage(parts)
			fmt.Fprintf(s.Err, "%s in %s. Go's own caches are apart: see `go help cache`.\n", total, dir)
			return err
		})
	}
	cmd.AddCommand(newCachePruneCommand(s))
	return cmd
}

func newCachePruneCommand(s streams) *cobra.Command {
	var o cache.Options
	cmd := &cobra.Command{
		Use: "prune", Short: "Delete what older versions and killed commands have left, and what is quick to make again", Args: cobra.NoArgs,
		Example: `  slipway cache prune

  # See how much the control plane and the images would free too
  slipway cache prune --all --dry-run`,
	}
	cmd.Flags().BoolVar(&o.All, "all", false, "delete the control plane, your built images and what was pulled too; clusters stay")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "show what would be deleted")
	isJSON := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.do(func(*progress) error {
			pruned, failed := cache.Prune(cmd.Context(), o)
			if pruned == nil {
				return failed
			} else if isJSON() {
				return errors.Join(failed, s.printJSON(pruned))
			}
			total, err := s.printUsage(pruned)
			if o.DryRun {
				fmt.Fprintf(s.Err, "This would free %s.\n", total)
			} else if failed == nil {
				fmt.Fprintf(s.Err, "Freed %s.\n", total)
			}
			return errors.Join(failed, err)
		})
	}
	return cmd
}

func (s streams) printUsage(parts []cache.Usage) (total cache.Size, err error) {
	table := tabwriter.NewWriter(s.Out, 0, 0, 2, ' ', 0)
	for _, p := range parts {
		total += cache.Size(p.Bytes)
		fmt.Fprintf(table, "%s\t%8s\t%s\n", p.Name, cache.Size(p.Bytes), p.Content)
	}
	return total, table.Flush()
}
