k apply -f - <<'YAML'
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crates.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {plural: crates, kind: Crate}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
YAML
k wait --for=condition=Established crd/crates.example.test
# make KIND NAME METADATA; ref KIND NAME
version() { [ "$1" = Crate ] && echo example.test/v1 || echo v1; }
make() { printf -- '---\n{apiVersion: %s, kind: %s, metadata: {name: %s, %s}}\n' "$(version "$1")" "$1" "$2" "$3" | k create -f - >/dev/null; }
ref() { echo "{apiVersion: $(version "$1"), kind: $1, name: $2, uid: $(get "$1/$2" '{.metadata.uid}'), blockOwnerDeletion: true}"; }

echo 'through custom resources, and with two owners:'
make Crate top; make ConfigMap other
make Crate middle "ownerReferences: [$(ref Crate top)]"
make ConfigMap bottom "labels: {is: owned}, ownerReferences: [$(ref Crate middle)]"
make ConfigMap shared "labels: {is: owned}, ownerReferences: [$(ref Crate middle), $(ref ConfigMap other)]"
make ConfigMap unknown 'labels: {is: owned}, ownerReferences: [{apiVersion: example.test/v9, kind: Absent, name: a, uid: "1"}]'
make ConfigMap dangling 'labels: {is: owned}, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: other, uid: "2"}]'
k delete crate top --cascade=foreground --timeout=90s
becomes 'shared unknown' get configmaps '{.items[*].metadata.name}' -l is=owned
becomes other get configmap/shared '{.metadata.ownerReferences[*].name}'

echo 'an owner in another namespace is no owner:'
k create namespace held
make ConfigMap abroad "namespace: held, ownerReferences: [$(ref ConfigMap other)]"
becomes 0 count configmaps -n held --field-selector metadata.name=abroad

echo 'a namespace says what holds it:'
make Crate kept 'namespace: held, finalizers: [example.test/hold]'
k delete namespace held --wait=false
becomes True get namespace/held '{.status.conditions[?(@.type=="NamespaceFinalizersRemaining")].status}'
get namespace/held '{range .status.conditions[*]}{.type} {.status} {.reason}: {.message}{"\n"}{end}'
k patch crate kept -n held --type=merge -p '{"metadata":{"finalizers":null}}'
k wait --for=delete namespace/held --timeout=60s >/dev/null && echo gone
