# Who the server is, and all that it may do. It has no rights outside the sandboxes' namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: fountain
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fountain
  namespace: fountain
---
apiVersion: v1
kind: Namespace
metadata:
  name: fountain-sandboxes
  labels:
    # Even the server cannot start a privileged pod, or mount a node's files.
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fountain
  namespace: fountain-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, get, list, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fountain
  namespace: fountain-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fountain
subjects:
  - kind: ServiceAccount
    name: fountain
    namespace: fountain
