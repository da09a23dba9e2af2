package base

import (
	"cmp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
)

// withHandWritten returns a kind's entry with what people wrote in the listed one and no marker gives.
func (d description) withHandWritten(listed v1alpha1.CRDDescription) v1alpha1.CRDDescription {
	entry := d.CRDDescription
	entry.ActionDescriptor = listed.ActionDescriptor
	entry.Description = cmp.Or(entry.Description, listed.Description)
	if !d.named {
		entry.DisplayName = cmp.Or(listed.DisplayName, entry.DisplayName)
	}
	if len(entry.Resources) == 0 {
		entry.Resources = listed.Resources
	}
	for _, l := range listed.SpecDescriptors {
		hasMarker := slices.ContainsFunc(d.SpecDescriptors, func(s v1alpha1.SpecDescriptor) bool { return s.Path == l.Path })
		if !hasMarker && d.isHandWritten("spec."+l.Path, l.Description) {
			entry.SpecDescriptors = append(entry.SpecDescriptors, l)
		}
	}
	for _, l := range listed.StatusDescriptors {
		hasMarker := slices.ContainsFunc(d.StatusDescriptors, func(s v1alpha1.StatusDescriptor) bool { return s.Path == l.Path })
		if !hasMarker && d.isHandWritten("status."+l.Path, l.Description) {
			entry.StatusDescriptors = append(entry.StatusDescriptors, l)
		}
	}
	return entry
}

// isHandWritten tells a descriptor that someone wrote from one whose marker, or whose field, has been removed.
func (d description) isHandWritten(path, text string) bool {
	if !d.marked {
		return true
	}
	if comment, isField := d.comments[path]; isField {
		return !sameWords(text, comment) // a marker's descriptor repeats the comment
	}
	// No marker reaches into another module's type, whose fields are not known here.
	for field := range d.comments {
		isInside := strings.HasPrefix(path, field+".") || strings.HasPrefix(path, field+"[")
		if isInside && !d.hasFieldsBelow(field) {
			return true
		}
	}
	return false
}

func (d description) hasFieldsBelow(path string) bool {
	for field := range d.comments {
		if strings.HasPrefix(field, path+".") || strings.HasPrefix(field, path+"[") {
			return true
		}
	}
	return false
}

func sameWords(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }

// withWrapping keeps each listed description that differs from the new one only in its line breaks.
// Earlier versions of operator-sdk joined a comment's lines.
func withWrapping(d, listed v1alpha1.CRDDescription) v1alpha1.CRDDescription {
	descriptions := []string{listed.Description}
	for _, descriptor := range listed.SpecDescriptors {
		descriptions = append(descriptions, descriptor.Description)
	}
	for _, descriptor := range listed.StatusDescriptors {
		descriptions = append(descriptions, descriptor.Description)
	}
	asListed := func(text string) string {
		if slices.Contains(descriptions, text) {
			return text
		}
		for _, description := range descriptions {
			if sameWords(description, text) {
				return description
			}
		}
		return text
	}
	d.Description = asListed(d.Description)
	for i := range d.SpecDescriptors {
		d.SpecDescriptors[i].Description = asListed(d.SpecDescriptors[i].Description)
	}
	for i := range d.StatusDescriptors {
		d.StatusDescriptors[i].Description = asListed(d.StatusDescriptors[i].Description)
	}
	return d
}
