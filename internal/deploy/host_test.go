package deploy

import "testing"

func TestAnyDeploymentCanNameItsHostService(t *testing.T) {
	for deployment, want := range map[string]string{
		"op-controller-manager":  "slipway-host-op-controller-manager",
		"op.example.com-manager": "slipway-host-op-example-com-manager",
		"a-rather-long-name-for-any-one-operator-controller-manager": "slipway-host-a-rather-long-name-for-any-one-operator-controller",
		"a-rather-long-name-for-just-a-operator-controller-manager":  "slipway-host-a-rather-long-name-for-just-a-operator-controller",
	} {
		if got := hostService(deployment).Name; got != want {
			t.Errorf("%s: got %s, want %s", deployment, got, want)
		}
	}
}
