clusters:
  prod:
    gke: gke-0123456789abcdef.europe-west1.gke.goog
    controllers:
      role-cloner: {}
  openshift:
    kubeconfigSecret: openshift-{function}
    controllers:
      role-cloner: {}
      audit-policy: {}
