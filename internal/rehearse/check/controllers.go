package check

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// nameNoise is what a controller's name may have beside its kind.
var nameNoise = regexp.MustCompile(`[^a-z0-9]|controller|reconciler`)

func bareName(name string) string { return nameNoise.ReplaceAllString(strings.ToLower(name), "") }

// ControllersOf returns the controllers that are named after a kind, and those that are named after none of the operator's kinds.
// A controller that is named after another kind is no evidence of this one.
func ControllersOf(counters record.Counters, kind string, kinds []string) (named, unnamed []string) {
	var exact []string
	for _, controller := range slices.Sorted(maps.Keys(counters)) {
		// "cachebackup" is of CacheBackup, though it has Cache in it too.
		best := ""
		for _, candidate := range kinds {
			bare := bareName(candidate)
			if bare != "" && strings.Contains(bareName(controller), bare) && len(bare) > len(bareName(best)) {
				best = candidate
			}
		}
		switch {
		case best == "":
			unnamed = append(unnamed, controller)
		case best == kind && bareName(controller) == bareName(kind):
			exact = append(exact, controller)
		case best == kind:
			named = append(named, controller)
		}
	}
	if len(exact) > 0 {
		return exact, unnamed
	}
	return named, unnamed
}

var (
	goroutineHeader = regexp.MustCompile(`^goroutine \d+ .*?\[([^\],]+)`)
	reconcilerName  = regexp.MustCompile(`[^/\s]+\.Reconcile\(`)
	camelWord       = regexp.MustCompile(`[A-Z]+[a-z0-9]*`)
)

// WhereItWaits reads the stacks that a Go program prints on SIGQUIT. It returns the project's
// innermost line in the reconcile of a kind, and that reconcile's state and frames within the project.
func WhereItWaits(s Subject, kind string) (at finding.Position, evidence []string) {
	var reconciles []string
	for _, run := range s.Runs {
		var stacks []string
		for _, line := range run.Log {
			if goroutineHeader.MatchString(line.Text) {
				stacks = append(stacks, "")
			}
			if len(stacks) > 0 {
				stacks[len(stacks)-1] += line.Text + "\n"
			}
		}
		reconciles = append(reconciles, slices.DeleteFunc(stacks, func(stack string) bool { return !strings.Contains(stack, ").reconcileHandler(") })...)
	}
	if len(reconciles) == 0 {
		return at, nil
	}
	// A stack does not name its controller. Of several, the reconciler whose name has most of the kind's words is the likeliest.
	likeness := func(stack string) (n int) {
		reconciler := reconcilerName.FindString(stack)
		for _, word := range camelWord.FindAllString(kind, -1) {
			if strings.Contains(strings.ToLower(reconciler), strings.ToLower(word)) {
				n++
			}
		}
		return n
	}
	stack := slices.MaxFunc(reconciles, func(a, b string) int { return likeness(a) - likeness(b) })
	at, frames := projectFrames(s, stack)
	return at, append([]string{"it waits in " + goroutineHeader.FindStringSubmatch(stack)[1] + ", within the project at:"}, frames...)
}

// projectFrames returns the first frames of a stack that are in the project's own files, and the place of the innermost.
func projectFrames(s Subject, stack string) (at finding.Position, frames []string) {
	for _, m := range frame.FindAllStringSubmatch(stack, -1) {
		file, entry := s.Locate(m[1]), "  "+m[1]+":"+m[2]
		if file == "" || len(frames) == maxFrames || slices.Contains(frames, entry) {
			continue
		}
		frames = append(frames, entry)
		if at.File == "" {
			at.File = file
			at.Line, _ = strconv.Atoi(m[2])
		}
	}
	return at, frames
}
