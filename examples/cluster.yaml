# A small cluster to try `autofission status -f` and `explain -f` on. It is cut to what they read.
apiVersion: v1
kind: Node
metadata:
  name: control
  labels: {kubernetes.io/hostname: control}
spec:
  taints: [{key: control-plane, effect: NoSchedule}]
status:
  allocatable: {cpu: "2", memory: 4Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels: {kubernetes.io/hostname: worker-1}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: worker-2
  labels: {kubernetes.io/hostname: worker-2}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: worker-3
  labels: {kubernetes.io/hostname: worker-3}
status:
  allocatable: {cpu: "8", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web}]
spec:
  nodeName: worker-1
  containers:
    - name: app
      resources: {requests: {cpu: 1200m, memory: 2Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web}]
spec:
  nodeName: worker-2
  containers:
    - name: app
      resources: {requests: {cpu: "3", memory: 4Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: database-1
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: database}]
spec:
  nodeName: worker-3
  containers:
    - name: app
      resources: {requests: {cpu: "2", memory: 7Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: thumbnail-1
  namespace: default
  labels: {executorType: newdeploy, functionUid: 6f1c2a9e-41d7-4c1b-9a55-0e8d3b7c2f10}
spec:
  nodeName: worker-1
  priority: -10
  containers:
    - name: python
      resources: {requests: {cpu: 490m, memory: 240Mi}}
    - name: fetcher
      resources: {requests: {cpu: 10m, memory: 16Mi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: thumbnail-2
  namespace: default
  labels: {executorType: newdeploy, functionUid: 6f1c2a9e-41d7-4c1b-9a55-0e8d3b7c2f10}
spec:
  nodeName: worker-1
  priority: -10
  containers:
    - name: python
      resources: {requests: {cpu: 490m, memory: 240Mi}}
    - name: fetcher
      resources: {requests: {cpu: 10m, memory: 16Mi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: thumbnail-3
  namespace: default
  labels: {executorType: newdeploy, functionUid: 6f1c2a9e-41d7-4c1b-9a55-0e8d3b7c2f10}
spec:
  nodeName: worker-3
  priority: -10
  containers:
    - name: python
      resources: {requests: {cpu: 490m, memory: 240Mi}}
    - name: fetcher
      resources: {requests: {cpu: 10m, memory: 16Mi}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: autofission-runtime}
value: -10
preemptionPolicy: Never
---
apiVersion: v1
kind: ConfigMap
metadata: {name: runtime-podspec-patch, namespace: fission}
data:
  runtime-podspec-patch.yaml: "priorityClassName: autofission-runtime"
---
apiVersion: fission.io/v1
kind: Environment
metadata: {name: python, namespace: default}
spec:
  version: 3
  runtime: {image: example.test/python-env:1}
  terminationGracePeriod: 30
  resources: {requests: {cpu: 490m, memory: 240Mi}}
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: thumbnail
  namespace: default
  uid: 6f1c2a9e-41d7-4c1b-9a55-0e8d3b7c2f10
  annotations:
    autoscaling.fission.io/cluster-capacity: "true"
spec:
  environment: {name: python, namespace: default}
  InvokeStrategy:
    ExecutionStrategy: {ExecutorType: newdeploy, MinScale: 0, MaxScale: 11}
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: report
  namespace: default
  annotations:
    autoscaling.fission.io/cluster-capacity: "true"
    autoscaling.fission.io/max-scale: "4"
spec:
  environment: {name: python, namespace: default}
  resources: {requests: {cpu: 240m}}
  InvokeStrategy:
    ExecutionStrategy: {ExecutorType: newdeploy, MinScale: 0, MaxScale: 4}
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: mailer
  namespace: default
  annotations:
    autoscaling.fission.io/cluster-capacity: "True"
spec:
  environment: {name: python, namespace: default}
  InvokeStrategy:
    ExecutionStrategy: {ExecutorType: newdeploy, MinScale: 0, MaxScale: 2}
