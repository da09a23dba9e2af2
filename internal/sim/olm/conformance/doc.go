// Package conformance holds an OLM to what upstream's does. It is all tests: the scenarios are in
// testdata/scenarios, and what upstream made of each is in testdata/snapshots. See docs/conformance.md.
package conformance
