package check

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// This file holds the operator to what users write: it has to be there when they read it again.

// Unkept returns the values of written that read lacks or has changed. What read has beside them does not count.
func Unkept(field string, written, read any) (all []record.Difference) {
	switch wanted := written.(type) {
	case map[string]any:
		has, _ := read.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			all = append(all, Unkept(strings.TrimPrefix(field+"."+key, "."), wanted[key], has[key])...)
		}
	case []any:
		has, _ := read.([]any)
		for i, element := range wanted {
			// A list may have been sorted, or added to.
			if slices.ContainsFunc(has, func(other any) bool { return len(Unkept("", element, other)) == 0 }) {
				continue
			}
			var atPlace any
			if i < len(has) {
				atPlace = has[i]
			}
			all = append(all, Unkept(field+"["+strconv.Itoa(i)+"]", element, atPlace)...)
		}
	default:
		if !isSameValue(written, read) {
			all = append(all, record.Difference{Field: field, Before: written, After: read})
		}
	}
	return all
}

// isSameValue allows for the ways in which Go's types write a value anew.
func isSameValue(written, read any) bool {
	if written == nil || read == nil {
		return written == nil || reflect.ValueOf(written).IsZero() // which omitempty leaves out
	}
	a, b := fmt.Sprint(written), fmt.Sprint(read)
	if a == b {
		return true
	}
	x, xErr := time.ParseDuration(a)
	y, yErr := time.ParseDuration(b)
	if xErr == nil && yErr == nil && x == y {
		return true
	}
	if from, err := time.Parse(time.RFC3339, a); err == nil {
		to, err := time.Parse(time.RFC3339, b)
		return err == nil && from.Truncate(time.Second).Equal(to.Truncate(time.Second))
	}
	// A quantity comes back in its canonical form. A version such as 1.10 only looks like one.
	quantity, err := resource.ParseQuantity(a)
	if err != nil {
		return false
	}
	canonical, err := resource.ParseQuantity(b)
	return err == nil && quantity.Cmp(canonical) == 0 && !strings.Contains(b, ".")
}

// usersPart returns what users decide of an object.
func usersPart(object map[string]any) map[string]any {
	part := maps.Clone(object)
	delete(part, "apiVersion")
	delete(part, "status")
	metadata, _ := object["metadata"].(map[string]any)
	part["metadata"] = map[string]any{"labels": metadata["labels"]}
	return part
}

// without returns the differences that are neither at nor below some fields.
func without(differences []record.Difference, fields []string) []record.Difference {
	return slices.DeleteFunc(differences, func(d record.Difference) bool {
		return slices.ContainsFunc(fields, func(field string) bool {
			rest, isBelow := strings.CutPrefix(d.Field, field)
			return isBelow && (rest == "" || rest[0] == '.' || rest[0] == '[')
		})
	})
}

func fieldsOf(differences []record.Difference) (fields []string) {
	for _, d := range differences {
		fields = append(fields, d.Field)
	}
	return fields
}

func describeAll(differences []record.Difference) (lines []string) {
	for _, d := range differences[:min(len(differences), shownFields)] {
		lines = append(lines, describe(d))
	}
	return lines
}

// rewrittenSamples reports a sample that has a value until the upgrade, and another or none after it.
func rewrittenSamples(in Input) []finding.Finding {
	var found alike
	if in.Window.Before == nil {
		return nil
	}
	for _, x := range in.Window.Before.Samples {
		before, after := in.Window.Before.Sample(x.UID), in.Window.State.Sample(x.UID)
		written := in.Written(x)
		crd, isOwn := in.Release.CRDOf(written.GroupVersionKind().GroupKind())
		if !isOwn || before == nil || after == nil || x.Existed || after.Content["apiVersion"] != written.GetAPIVersion() {
			continue
		}
		version, part := written.GroupVersionKind().Version, usersPart(written.Object)
		unkept := Unkept("", part, after.Content)
		unkept = without(unkept, fieldsOf(Unkept("", part, before.Content)))
		// A field that has left the schema is an error of rule pruned already.
		unkept = without(unkept, crdschema.Pruned(crdschema.Root(crd.CustomResourceDefinition, version).Schema, written.Object))
		if len(unkept) == 0 {
			continue
		}
		f := finding.New(finding.Error, finding.DataLoss, "after %s, %s no longer has the %s that its user wrote", in.upgrade(), after, unkept[0].Field).
			About(objectOf(written)).WithEvidence(describeAll(unkept)...).At(in.Release.FieldInSource(after.Kind, version, unkept[0].Field)).
			WithFix("leave the spec to its user, and handle old values where they are read; if this is a migration that is meant, accept this finding")
		if stored := crd.Stored(); stored != version {
			f = f.At(cmp.Or(in.Release.InSourceOf(after.Kind, ") ConvertTo("), f.Position)).WithEvidence(f.Evidence, "it was written as "+version+", and is stored as "+stored).
				WithFix("have the conversion between %s and %s keep the value, in both directions", version, stored)
		}
		found.add(after.Kind+unkept[0].Field, after.String(), f.OfField(unkept[0].Field))
	}
	return found.findings()
}

// lossyConversions reports a value that does not come back from another version of its kind.
func lossyConversions(in Input) []finding.Finding {
	var found []finding.Finding
	// Each field is reported once, at its gravest.
	told := slices.Clone(in.Past.Told.LostFields)
	for _, severity := range []finding.Severity{finding.Error, finding.Warning} {
		for _, trip := range in.Window.RoundTrips {
			unkept := slices.DeleteFunc(Unkept("", usersPart(trip.Sent), trip.Back), func(d record.Difference) bool {
				return slices.Contains(told, trip.Kind+" "+d.Field) || in.severityOf(trip, d) != severity
			})
			if len(unkept) == 0 {
				continue
			}
			for _, d := range unkept {
				told = append(told, trip.Kind+" "+d.Field)
			}
			source := "sample " + trip.Name
			if trip.Derived {
				source = "an object that was derived from the schema"
			}
			f := finding.New(severity, finding.DataLoss, "a %s that is converted from %s to %s and back loses its %s", trip.Kind, trip.From, trip.Through, unkept[0].Field).
				About(finding.Object{Kind: trip.Kind}).WithEvidence(append([]string{"seen with " + source}, describeAll(unkept)...)...).
				At(cmp.Or(in.Release.InSourceOf(trip.Kind, ") ConvertTo("), in.Release.FieldInSource(trip.Kind, trip.From, unkept[0].Field))).
				WithFix("convert the field in both directions; keep one that %s has no place for in an annotation", trip.Through)
			found = append(found, f)
		}
	}
	return found
}

// severityOf says how surely users would lose a value that a round trip has lost.
func (in Input) severityOf(trip record.RoundTrip, d record.Difference) finding.Severity {
	group, _, _ := strings.Cut(fmt.Sprint(trip.Sent["apiVersion"]), "/")
	crd, _ := in.Release.CRDOf(schema.GroupKind{Group: group, Kind: trip.Kind})
	isStored := trip.Through == crd.Stored()
	wasForgotten := d.After == nil && hasField(crdschema.Root(crd.CustomResourceDefinition, trip.Through), d.Field)
	switch {
	case trip.Derived && d.After != nil:
		return "" // a conversion may correct a value that makes no sense
	case isStored && (!trip.Derived || wasForgotten):
		return finding.Error // every such object goes this way
	case !trip.Derived && wasForgotten:
		return finding.Error
	}
	return finding.Warning // it takes a client that updates through that version
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// hasField reports whether a schema names a field, or a map that could hold it.
func hasField(n crdschema.Node, field string) bool {
	s := n.Schema
	for step := range strings.SplitSeq(listIndex.ReplaceAllString(field, ".[]"), ".") {
		switch {
		case s == nil:
			return false
		case step == "[]" && s.Items != nil:
			s = s.Items.Schema
		case s.AdditionalProperties != nil:
			return true
		default:
			child, has := s.Properties[step]
			if !has {
				return false
			}
			s = &child
		}
	}
	return s != nil
}
