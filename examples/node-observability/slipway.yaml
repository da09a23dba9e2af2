install:
  profile: openshift
