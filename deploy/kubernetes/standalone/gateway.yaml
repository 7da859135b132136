apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir
spec:
  serviceName: weir
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: weir}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext: {fsGroup: 65532}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: weir}
      containers:
        - name: weir
          image: weir
          args: [serve, -c, /config/weir.yaml]
          ports:
            - {name: weir-control, containerPort: 9190}
            - {name: weir-metrics, containerPort: 9191}
            - {name: weir-bootstrap, containerPort: 9192}
          startupProbe:
            httpGet: {path: /livez, port: weir-metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: weir-metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: weir-metrics}
            periodSeconds: 2
          lifecycle:
            preStop:
              sleep: {seconds: 5} # for the Service to stop sending new clients
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: weir-config, mountPath: /config, readOnly: true}
            - {name: weir-policy, mountPath: /policy, readOnly: true}
            - {name: weir-secrets, mountPath: /secrets, readOnly: true}
            - {name: weir-state, mountPath: /data}
            - {name: weir-tmp, mountPath: /tmp}
      volumes:
        - {name: weir-config, configMap: {name: weir}}
        - {name: weir-policy, configMap: {name: weir-policy}}
        - {name: weir-secrets, secret: {secretName: weir, defaultMode: 0440}}
        - {name: weir-tmp, emptyDir: {}}
  # A replica's state is how it notices a catalog that the brokers have rolled back. It holds histories too.
  volumeClaimTemplates:
    - metadata: {name: weir-state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  selector: {app.kubernetes.io/name: weir}
  sessionAffinity: ClientIP # a login to the console holds at one replica
  ports:
    - {name: control, port: 9190}
    - {name: bootstrap, port: 9192}
    # One for each broker: 9200 plus its id.
    - {name: broker-0, port: 9200}
    - {name: broker-1, port: 9201}
    - {name: broker-2, port: 9202}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: weir}
