# Three nodes. It needs your image, and the Secret "belfry" with the keys "token" and "admin": see ../install.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: belfry
spec:
  serviceName: belfry-peers
  replicas: 3
  podManagementPolicy: Parallel # none is ready until all three have met
  minReadySeconds: 30 # time to catch up before an update stops the next
  selector:
    matchLabels: {app: belfry}
  template:
    metadata:
      labels: {app: belfry}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: belfry}
      containers:
        - name: belfry
          image: registry.example/belfry:1.0.0
          args:
            - serve
            - --peer-listen=:8471
            - --join=belfry-peers:8471
            - --expect=3
            - --token-file=/secrets/token
            - --admin-token-file=/secrets/admin
            - --stop-delay=5s # until the Service sends it no more
          env:
            - {name: BELFRY_BEARER_FILE, value: /secrets/admin} # for commands that are run in the pod
          ports:
            - {name: client, containerPort: 8470}
            - {name: peer, containerPort: 8471}
          startupProbe:
            httpGet: {path: /healthz, port: client}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: client}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: client}
            periodSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/belfry}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: belfry}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: belfry-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true # nodes must find each other to become ready
  selector: {app: belfry}
  ports:
    - {name: peer, port: 8471}
---
apiVersion: v1
kind: Service
metadata:
  name: belfry
spec:
  selector: {app: belfry}
  ports:
    - {name: client, port: 8470}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: belfry
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: belfry}
