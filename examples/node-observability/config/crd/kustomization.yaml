resources:
- bases/nodeobservability.olm.openshift.io_nodeobservabilitymachineconfigs.yaml
patches:
- path: conversion.yaml
