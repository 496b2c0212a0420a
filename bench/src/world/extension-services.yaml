# Contour does not start without this kind. No benchmark object has it, so it needs no schema.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: extensionservices.projectcontour.io}
spec:
  group: projectcontour.io
  scope: Namespaced
  names: {kind: ExtensionService, plural: extensionservices}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
