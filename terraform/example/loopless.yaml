# Keep the controllers that you need: only those are deployed.
clusters:
  prod:
    gke: gke-0123456789abcdef.europe-west1.gke.goog
    controllers:
      role-cloner: {}
      certificate-approver: {}
      certificate-policy: {}
      shoot-acl: {}
      audit-logs-source:
        defaultProject: my-project
        allowedProjects: { '*': [my-project] }
        allowedSinkHosts: ['*.example.com']
  openshift:
    kubeconfigSecret: openshift-{function}
    controllers:
      role-cloner: {}
      audit-policy: {}
