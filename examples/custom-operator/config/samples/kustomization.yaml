## Append samples of your project ##
resources:
- replica_v1alpha1_customoperator.yaml
# +kubebuilder:scaffold:manifestskustomizesamples
