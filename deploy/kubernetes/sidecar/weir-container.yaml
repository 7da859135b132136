apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
spec:
  template:
    spec:
      containers:
        - name: weir
          image: weir
          args: [serve, -c, /config/weir.yaml, --broker-id, $(BROKER_ID)]
          env:
            - name: BROKER_ID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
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
          # No readiness probe: it would take the broker out of service too, which Weir needs to become ready.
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
            - {name: data, subPath: weir, mountPath: /data}
            - {name: weir-tmp, mountPath: /tmp}
      volumes:
        - {name: weir-config, configMap: {name: weir}}
        - {name: weir-policy, configMap: {name: weir-policy}}
        - {name: weir-secrets, secret: {secretName: weir, defaultMode: 0440}}
        - {name: weir-tmp, emptyDir: {}}
