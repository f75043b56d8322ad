apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: websites.example.com
spec:
  group: example.com
  scope: Namespaced
  names:
    kind: Website
    plural: websites
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: One page, served by nginx.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [html]
              properties:
                html:
                  type: string
                replicas:
                  type: integer
                  minimum: 0
                  default: 1
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                readyReplicas:
                  type: integer
