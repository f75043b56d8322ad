apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: previews.example.com
spec:
  group: example.com
  scope: Namespaced
  names:
    kind: Preview
    plural: previews
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: A pod that is taken down after some hours.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, hours]
              properties:
                image:
                  type: string
                hours:
                  type: integer
                  minimum: 1
            status:
              type: object
              properties:
                phase:
                  type: string
