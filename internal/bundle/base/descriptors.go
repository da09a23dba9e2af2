package base

import (
	"cmp"
	"fmt"
	"go/ast"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gobuffalo/flect"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/controller-tools/pkg/markers"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
)

const (
	markerName = "operator-sdk:csv:customresourcedefinitions"
	// unordered is the order of what no marker gives one.
	unordered = math.MaxInt32
)

// csvMarker holds the arguments that the marker takes, on a kind or on a field.
type csvMarker struct {
	Type         string     `marker:",optional"`
	DisplayName  string     `marker:",optional"`
	XDescriptors []string   `marker:",optional"`
	Resources    [][]string `marker:",optional"`
	Order        *int       `marker:",optional"`
}

// description is a kind as its Go type describes it.
type description struct {
	v1alpha1.CRDDescription
	order int
	// marked is set if the kind or any of its fields has a marker, and named if one gives the kind's display name.
	marked, named bool
	// comments holds that of each field, with a marker or without, by its path from the kind.
	comments map[string]string
}

type describer struct {
	apis
	definition *markers.Definition
	invalid    finding.Invalid
	notes      []finding.Finding
}

// describe returns the kinds that PROJECT lists, in the order of a CSV's owned CRDs.
func describe(p *project.Project, dir string) (all []description, notes []finding.Finding, err error) {
	if dir == "" {
		if dir = "api"; !p.Has(dir) {
			dir = "apis"
		}
	}
	if !p.Has(dir) {
		return nil, nil, nil
	}
	d := describer{definition: markers.Must(markers.MakeDefinition(markerName, markers.DescribesField, csvMarker{}))}
	if d.apis, err = parseAPIs(p, dir); err != nil {
		return nil, nil, err
	}
	for _, api := range p.APIs {
		for _, pkg := range d.packages {
			if kind, ok := pkg.types[api.Kind]; ok && pkg.group == api.Group && pkg.version == api.Version {
				all = append(all, d.kind(kind))
			}
		}
	}
	slices.SortFunc(all, func(a, b description) int {
		return cmp.Or(cmp.Compare(a.order, b.order), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
	})
	return all, d.notes, finding.Errors(d.invalid)
}

func (d *describer) at(c *ast.Comment) finding.Position {
	pos := d.files.Position(c.Pos())
	return finding.Position{File: pos.Filename, Line: pos.Line}
}

// read merges the markers of a type or a field, and returns where the first is. The first display name counts.
func (d *describer) read(c comments) (all csvMarker, first *ast.Comment) {
	for _, comment := range c.markers {
		if !strings.HasPrefix(markerText(comment), "+"+markerName+":") {
			if strings.HasPrefix(markerText(comment), "+operator-sdk:csv:") {
				d.notes = append(d.notes, finding.New(finding.Warning, finding.Marker, "this marker is not known").At(d.at(comment)).WithFix("start it with +%s:", markerName))
			}
			continue
		}
		parsed, err := d.definition.Parse(markerText(comment))
		m, _ := parsed.(csvMarker)
		if err == nil && slices.ContainsFunc(m.Resources, func(r []string) bool { return len(r) < 2 }) {
			err = fmt.Errorf("a resource needs a kind and a version, as in {{Deployment,v1}}")
		}
		if err != nil {
			d.invalid = append(d.invalid, finding.New(finding.Error, finding.Marker, "this marker cannot be read: %v", err).At(d.at(comment)).
				WithFix("give it type, displayName, xDescriptors, resources or order, with commas between them"))
			continue
		}
		all.Type, all.DisplayName, all.Order, first = cmp.Or(all.Type, m.Type), cmp.Or(all.DisplayName, m.DisplayName), cmp.Or(m.Order, all.Order), cmp.Or(first, comment)
		all.XDescriptors, all.Resources = append(all.XDescriptors, m.XDescriptors...), append(all.Resources, m.Resources...)
	}
	all.Order = cmp.Or(all.Order, new(unordered))
	return all, first
}

var resourcePath = regexp.MustCompile(`^\+kubebuilder:resource:(?:.*,)?path="?([\w-]+)`)

func (d *describer) kind(t declared) description {
	m, marker := d.read(t.comments)
	plural := flect.Pluralize(strings.ToLower(t.Name.Name))
	for _, comment := range t.markers {
		if match := resourcePath.FindStringSubmatch(markerText(comment)); match != nil {
			plural = match[1]
		}
	}
	out := description{order: *m.Order, CRDDescription: v1alpha1.CRDDescription{
		Name: plural + "." + t.pkg.group, Version: t.pkg.version, Kind: t.Name.Name, DisplayName: cmp.Or(m.DisplayName, displayName(t.Name.Name)), Description: t.doc,
	}}
	for _, r := range m.Resources {
		out.Resources = append(out.Resources, v1alpha1.APIResourceReference{Kind: r[0], Version: r[1], Name: append(r, "")[2]})
	}
	slices.SortFunc(out.Resources, func(a, b v1alpha1.APIResourceReference) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
	})
	out.named, out.comments = m.DisplayName != "", map[string]string{}
	fields := d.fields(t, "", nil, out.comments)
	slices.SortFunc(fields, func(a, b descriptor) int {
		return cmp.Or(cmp.Compare(a.order, b.order), strings.Compare(a.Path, b.Path))
	})
	for _, f := range fields {
		if path, ok := strings.CutPrefix(f.Path, f.part+"."); ok && f.part == "spec" {
			f.Path = path
			out.SpecDescriptors = append(out.SpecDescriptors, f.SpecDescriptor)
		} else if ok && f.part == "status" {
			f.Path = path
			out.StatusDescriptors = append(out.StatusDescriptors, v1alpha1.StatusDescriptor(f.SpecDescriptor))
		}
	}
	out.marked = marker != nil || len(fields) > 0
	return out
}

type descriptor struct {
	v1alpha1.SpecDescriptor
	// part is spec or status.
	part  string
	order int
}

// fields returns the marked fields of a struct and of those inside it. outer are the types on the way here.
// It adds the comment of every field to docs.
func (d *describer) fields(t declared, prefix string, outer []*ast.TypeSpec, docs map[string]string) (found []descriptor) {
	structure, ok := t.Type.(*ast.StructType)
	if !ok || slices.Contains(outer, t.TypeSpec) {
		return nil
	}
	after := structure.Fields.Opening
	for _, field := range structure.Fields.List {
		c := between(t.file, after, field.Pos(), field.Doc)
		after = field.End()
		name, inside, visible := jsonName(field), prefix, len(field.Names) == 0 || field.Names[0].IsExported()
		if name == "-" || !visible {
			continue
		}
		if name != "" {
			docs[prefix+name] = c.doc
			if _, isList := field.Type.(*ast.ArrayType); isList {
				inside += name + "[0]."
			} else {
				inside += name + "."
			}
		}
		if m, marker := d.read(c); marker != nil && m.Type != "spec" && m.Type != "status" {
			d.notes = append(d.notes, finding.New(finding.Warning, finding.Marker, "this marker gives no descriptor").At(d.at(marker)).WithFix("add type=spec or type=status"))
		} else if marker != nil && len(field.Names) > 0 {
			found = append(found, descriptor{part: m.Type, order: *m.Order, SpecDescriptor: v1alpha1.SpecDescriptor{
				Path: prefix + name, DisplayName: cmp.Or(m.DisplayName, displayName(field.Names[0].Name)), Description: c.doc, XDescriptors: m.XDescriptors,
			}})
		}
		if inner, ok := d.resolve(t, field.Type); ok {
			found = append(found, d.fields(inner, inside, append(outer, t.TypeSpec), docs)...)
		}
	}
	return found
}

// jsonName is empty for a field whose own fields stand in its place.
func jsonName(field *ast.Field) string {
	var tag string
	if field.Tag != nil {
		tag, _ = strconv.Unquote(field.Tag.Value)
	}
	name, options, _ := strings.Cut(reflect.StructTag(tag).Get("json"), ",")
	if name == "" && len(field.Names) > 0 && !strings.Contains(options, "inline") {
		return field.Names[0].Name
	}
	return name
}

var wordStart = regexp.MustCompile(`(\P{Lu})(\p{Lu})`)

// displayName turns a name such as my-operator or ContainerPort into capitalised words.
func displayName(name string) string {
	words := strings.FieldsFunc(wordStart.ReplaceAllString(name, "$1 $2"), func(r rune) bool { return strings.ContainsRune(".-_ ", r) })
	for i, word := range words {
		letters := []rune(word)
		words[i] = string(unicode.ToUpper(letters[0])) + string(letters[1:])
	}
	return strings.Join(words, " ")
}
