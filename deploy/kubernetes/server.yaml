# Three nodes of the server. Apply access.yaml first, push the image that deploy/Dockerfile builds, and make the secret:
#   kubectl -n fountain create secret generic fountain --from-literal DATABASE_URL=postgres://... \
#     --from-literal MASTER_SECRETS_KEY="$(openssl rand 32 | basenc --base64url | tr -d =)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fountain
  namespace: fountain
spec:
  replicas: 3
  selector:
    matchLabels: { app: fountain }
  template:
    metadata:
      labels: { app: fountain }
    spec:
      serviceAccountName: fountain
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: fountain
          image: fountain:latest
          envFrom:
            - secretRef: { name: fountain }
          env:
            - { name: SANDBOX_PROVIDER, value: kubernetes }
            - { name: LOG_FORMAT, value: json }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: NODE_URL, value: "http://$(POD_IP):4000" }
          ports:
            - { name: http, containerPort: 4000 }
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 2
          resources:
            requests: { cpu: 250m, memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        # It holds only installed runtimes: all that must last is in PostgreSQL and on the sandboxes' claims.
        - { name: data, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: fountain
  namespace: fountain
spec:
  selector: { app: fountain }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fountain
  namespace: fountain
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: fountain }
