package krm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Function changes a list's items, and gives it results.
type Function func(context.Context, *List) error

// Failure is the error of a function that ran, and said no.
type Failure struct{ Code int }

func (f Failure) Error() string { return fmt.Sprint("exit code ", f.Code) }

// OutputName is the file of a finding about what a function has written.
const OutputName = "(output)"

// OverWire makes a function of a program that reads a ResourceList and writes one.
func OverWire(run func(ctx context.Context, stdin []byte) (stdout []byte, err error)) Function {
	return func(ctx context.Context, list *List) error {
		input, err := list.encode(func(i Item) string { return strconv.Itoa(i.slot) })
		if err != nil {
			return err
		}
		output, failure := run(ctx, input)
		answer, found, err := decodeList(OutputName, output)
		learnSecrets(answer.Items) // those of a function that has failed go no further
		if list.Results = answer.Results; failure != nil || err != nil {
			return cmp.Or(failure, err)
		}
		if len(bytes.TrimSpace(output)) == 0 && len(list.Items) > 0 {
			return finding.Reject(finding.Function, finding.Position{}, "it wrote nothing", "have it write a ResourceList to standard output, with the items that are to stay")
		}
		sent := list.Items
		list.Items = answer.Items
		return each(len(list.Items), func(i int) error {
			item := &list.Items[i]
			item.Source, item.text = manifest.Document{}, nil // the output is no file
			if slot, _ := strconv.Atoi(cmp.Or(found[i].id[:]...)); slot >= 1 && slot <= len(sent) {
				item.succeed(sent[slot-1])
			}
			if !item.place(found[i]) {
				return item.misplaced()
			}
			return nil
		})
	}
}

// succeed has an item take the place, the comments and the layout of an earlier one.
func (i *Item) succeed(old Item) {
	var heading []byte
	if old.text != nil {
		heading = old.text.file.gaps[old.text.n]
	}
	graft(old.YNode(), i.YNode(), heading)
	old.RNode = i.RNode
	*i = old
}

// Call is one use of a function.
type Call struct {
	Function Function
	Config   *yaml.Node
	Selection
	// Dir is where new items go, relative to the package.
	Dir string
}

// Apply returns what the call makes of items, which it may change. Those that are not selected keep their places.
func (c Call) Apply(ctx context.Context, items []Item) (_ []Item, results []Result, err error) {
	list := Wrap(nil, yaml.CopyYNode(c.Config))
	var selected []int
	for i, item := range items {
		if c.Has(item) {
			selected, item.slot = append(selected, i), len(selected)+1
			list.Items = append(list.Items, item)
		}
	}
	learnSecrets(items)
	if c.Config != nil {
		learnSecrets([]Item{{RNode: yaml.NewRNode(c.Config)}})
	}
	err = c.Function(ctx, &list)
	learnSecrets(list.Items)
	if err != nil {
		return nil, list.Results, err
	}

	// places holds what has become of each item.
	places := make([][]Item, len(items))
	for i := range items {
		places[i] = items[i : i+1 : i+1]
	}
	for _, i := range selected {
		places[i] = nil
	}
	var made []Item
	order := map[*yaml.RNode]int{}
	for n, item := range list.Items {
		order[item.RNode] = n
		if item.slot == 0 {
			made = append(made, item)
			continue
		}
		i := selected[item.slot-1]
		item.slot = 0
		places[i] = append(places[i], item)
	}
	if made, err = c.adopt(made, items, places); err != nil {
		return nil, list.Results, err
	}
	all := append(slices.Concat(places...), made...)
	if len(selected) == len(items) {
		slices.SortFunc(all, func(a, b Item) int { return order[a.RNode] - order[b.RNode] })
	}
	return number(all), list.Results, nil
}

// adopt finds each new item its file. One that an earlier run made too replaces that, so that a generator can run twice.
func (c Call) adopt(made, items []Item, places [][]Item) (added []Item, err error) {
	namesakes := map[string][]int{}
	for i := 0; i < len(items) && len(made) > 0; i++ {
		// A function that renames an item has freed its name.
		if len(places[i]) == 0 || len(places[i]) == 1 && places[i][0].name() == items[i].name() {
			namesakes[items[i].name()] = append(namesakes[items[i].name()], i)
		}
	}
	for _, item := range made {
		candidates, path := namesakes[item.name()], cmp.Or(item.Path, item.defaultPath(c.Dir))
		at := slices.IndexFunc(candidates, func(i int) bool {
			return items[i].GetNamespace() == item.GetNamespace() && (item.Path == "" || items[i].Path == path)
		})
		if at < 0 && item.GetNamespace() == "" { // a later function has given it one
			at = slices.IndexFunc(candidates, func(i int) bool { return items[i].Path == path })
		}
		switch {
		case at >= 0:
			i := candidates[at]
			item.succeed(items[i])
			places[i], namesakes[item.name()] = []Item{item}, slices.Delete(candidates, at, at+1)
		case item.GetName() == "" && item.Path == "":
			return nil, finding.Reject(finding.Function, finding.Position{}, fmt.Sprintf("it made a %s with no name", item.GetKind()), "set metadata.name")
		default:
			item.Path = path
			added = append(added, item)
		}
	}
	return added, nil
}

// number puts the unplaced items at the ends of their files.
func number(items []Item) []Item {
	next := map[string]int{}
	for _, item := range items {
		next[item.Path] = max(next[item.Path], item.Index+1)
	}
	for i, item := range items {
		if item.Index < 0 {
			items[i].Index = next[item.Path]
			next[item.Path]++
		}
	}
	return items
}
