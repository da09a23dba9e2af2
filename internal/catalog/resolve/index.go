package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// Index is a catalog made ready for any number of resolutions, side by side.
type Index struct {
	// channels are in order of preference: the defaults first, then by package and name.
	channels []*channel
}

type channel struct {
	catalog.Channel
	isDefault bool
	order     func() ([]catalog.Entry, error)
	bundles   map[string]offered
}

type offered struct {
	catalog.Bundle
	*operator
}

// NewIndex indexes a catalog. It leaves out channel entries that have no bundle.
func NewIndex(c catalog.Catalog) *Index {
	index := &Index{}
	_, packages := c.ByPackage()
	for name, content := range packages {
		bundles := map[string]offered{}
		for _, b := range content.Bundles {
			o := describe(b.Name, b.Version(), b.Properties)
			o.pkg, bundles[b.Name] = name, offered{b, o}
		}
		pkg, _ := content.Package(name)
		for _, ch := range content.Channels {
			ch.Entries = slices.DeleteFunc(slices.Clone(ch.Entries), func(e catalog.Entry) bool { return bundles[e.Name].operator == nil })
			if len(ch.Entries) > 0 {
				index.channels = append(index.channels, &channel{ch, ch.Name == pkg.DefaultChannel, sync.OnceValues(ch.Order), bundles})
			}
		}
	}
	slices.SortFunc(index.channels, func(a, b *channel) int {
		return cmp.Or(first(a.isDefault, b.isDefault), strings.Compare(a.Package, b.Package), strings.Compare(a.Name, b.Name))
	})
	return index
}

// subscribed returns the channels that a Subscription may use, or else where it finds nothing. The index may be nil.
func (index *Index) subscribed(s Subscription) (channels []*channel, missing string) {
	if index != nil {
		channels = slices.Clone(index.channels)
	}
	inChannel := fmt.Sprintf("in channel %s of package %s in the catalog", s.Channel, s.Package)
	for _, filter := range []struct {
		drop    func(*channel) bool
		missing string
	}{
		{func(*channel) bool { return false }, fmt.Sprintf("from catalog %s in namespace %s", s.Source.Name, s.Source.Namespace)},
		{func(ch *channel) bool { return ch.Package != s.Package }, fmt.Sprintf("in package %s in the catalog", s.Package)},
		{func(ch *channel) bool { return s.Channel != "" && ch.Name != s.Channel }, inChannel},
		{func(ch *channel) bool { _, ok := ch.Entry(s.StartingCSV); return s.StartingCSV != "" && !ok }, "with name " + s.StartingCSV + " " + inChannel},
	} {
		if channels = slices.DeleteFunc(channels, filter.drop); len(channels) == 0 {
			return nil, filter.missing
		}
	}
	return channels, ""
}
