package record

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const metrics = `# TYPE controller_runtime_reconcile_total counter
controller_runtime_reconcile_total{controller="cache",result="error"} 2
controller_runtime_reconcile_total{controller="cache",result="success"} 1e3
controller_runtime_reconcile_total{controller="idle",result="success"} 0
# TYPE controller_runtime_active_workers gauge
controller_runtime_active_workers{controller="cache"} 1
# TYPE workqueue_depth gauge
workqueue_depth{name="cache",priority=""} 3
workqueue_depth{name="another library's"} 9
# TYPE workqueue_longest_running_processor_seconds gauge
workqueue_longest_running_processor_seconds{name="cache"} 12.5
`

var expositions = []struct{ name, text, want string }{
	{"counters", metrics, "map[cache:{1000 2 0 0 1 3 12s} idle:{0 0 0 0 0 0 0s}]"},
	{"not a number", metrics + "controller_runtime_active_workers{controller=\"idle\"} NaN\n", "map[cache:{1000 2 0 0 1 3 12s} idle:{0 0 0 0 0 0 0s}]"},
	{"another program's", "up 1\n", "map[]"},
	{"cut short", metrics[:70], "map[]"},
	{"text that the library panics on", "# TYPE A000000000000000000000000000000000 Counter\n{}", "map[]"},
	{"web page", "<html>\n", "map[]"},
}

func TestParseCounters(t *testing.T) {
	for _, c := range expositions {
		t.Run(c.name, func(t *testing.T) {
			if got, err := parseCounters(strings.NewReader(c.text)); fmt.Sprint(got) != c.want || (got == nil) == (err == nil) {
				t.Errorf("got %v, %v; want %s", got, err, c.want)
			}
		})
	}
}

func FuzzParseCounters(f *testing.F) {
	for _, c := range expositions {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := parseCounters(strings.NewReader(text)); err == nil && (len(c) == 0 || c.Sum(slices.Collect(maps.Keys(c))).Total() < 0) {
			t.Errorf("got %v", c)
		}
	})
}

func TestMetricsPorts(t *testing.T) {
	for args, want := range map[string]string{
		"--metrics-bind-address=:8443 --health-probe-bind-address=:8081": "[8443 9090 8080 8383]",
		"--metrics-addr 127.0.0.1:8383":                                  "[8383 9090 8080 8443]",
		"--metrics-secure --health-probe-bind-address=:8081":             "[9090 8080 8443 8383]",
		"--metrics-bind-address=0 --metrics-limit=100000":                "[9090 8080 8443 8383]",
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Args: strings.Fields(args), Ports: []corev1.ContainerPort{{Name: "http-metrics", ContainerPort: 9090}, {Name: "webhook", ContainerPort: 9443}},
		}}}}
		if got := fmt.Sprint(metricsPorts(pod)); got != want {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}
